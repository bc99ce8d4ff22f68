import os
import shutil
import subprocess
import sys
import venv

import pytest
from helpers import ROOT

COMPILING = "Compiling the parts of the estimator"


@pytest.mark.wheel
def test_the_wheel_works_read_only_and_beside_a_users_own_modules(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    venv.create(installed := tmp_path / "venv", with_pip=True)
    install = [
        installed / "bin/pip",
        "install",
        "--quiet",
        "--constraint",
        ROOT / "constraints.txt",
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    # Permissions do not stop root, but a file in the place of each cache does.
    for cache in list(installed.glob("lib/*/site-packages/mnlfa/**/__pycache__")):
        shutil.rmtree(cache)
        cache.touch()
    (work := tmp_path / "work").mkdir()
    for name in "analysis", "simulation", "designs", "run_sim":
        (work / f"{name}.py").write_text("raise SystemExit('a file of the user was run')")

    def call(program, arguments, home=tmp_path / "home", status=0):
        command = [installed / "bin" / program, *arguments.split()]
        options = {"cwd": work, "env": {"HOME": str(home), "PATH": os.defpath}, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done.stderr

    study = "run curran2018 --where n=500 --where items=6 --jobs 2 --reps"
    fit = "fit demo/data.csv --model demo/model.toml --out demo/fit"
    call("mnlfa", "example demo")
    call("mnlfa", "example pooled --kind ida")
    for program, arguments in ("run-sim", f"{study} 2"), ("mnlfa", fit):
        assert "Set NUMBA_CACHE_DIR" in call(program, arguments, work / "analysis.py", status=2)
        assert call(program, arguments).count(COMPILING) == 1
    assert call("run-sim", f"{study} 3 --no-report") == call("mnlfa", fit) == ""
    call("mnlfa", "ida pooled/data.csv --plan pooled/plan.toml --out pooled/ida")
    for folder in "results/curran2018", "pooled/ida":
        assert (work / folder / "report.html").stat().st_size > 100_000


def test_editing_a_helper_recompiles_the_kernels_beside_it(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from mnlfa.compiled import kernel\nfrom inner import g\n"
        "@kernel\ndef f(): return g()\nprint(f())"
    )
    for value in "1", "22":
        (tmp_path / "inner.py").write_text(
            f"from mnlfa.compiled import helper\n@helper\ndef g(): return {value}"
        )
        assert (
            subprocess.check_output([sys.executable, tmp_path / "outer.py"], text=True).strip()
            == value
        )
