import io

from rich.console import Console

from simulation import progress


def test_time_remaining_follows_cost_and_leaves_out_start_up(monkeypatch):
    clock, log = iter([0, 100, 130]), io.StringIO()
    with monkeypatch.context() as patch:
        patch.setattr(progress, "monotonic", lambda: next(clock))
        with progress.ProgressDisplay(Console(file=log), replications=30, cost=10.0) as display:
            display.advance(10, 1.0)
            display.advance(10, 1.0)
    assert log.getvalue().splitlines()[-1] == " 20%  20 of 30 replications, 0:04:00 remaining"
