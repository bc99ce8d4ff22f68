"""Kill a run at random moments, damage its parts, and check that it ends as an unbroken one."""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from common import RUN_SIM, warm_up


def damage(folder: Path, rng: random.Random) -> str:
    parts = sorted(folder.glob("*s/????????????????-???????.parquet"))
    part = rng.choice(parts) if parts else None
    if part is None or not (content := bytearray(part.read_bytes())):
        return "nothing to damage"
    kind = rng.choice(["truncated", "flipped", "emptied", "copied", "deleted"])
    place = rng.randrange(len(content))
    if kind == "flipped":
        content[place] ^= 1 << rng.randrange(8)
    if kind == "deleted":
        part.unlink()
    else:
        target = part.with_stem(part.stem + " copy") if kind == "copied" else part
        target.write_bytes(content[: {"truncated": place, "emptied": 0}.get(kind)])
    return f"part {kind}"


def members(groups: set[int]) -> list[psutil.Process]:
    """Find the live processes of the process groups that this script started."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(process.pid) in groups and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def rows(folder: Path, table: str) -> pd.DataFrame:
    frame = pd.read_parquet(folder / table)
    return frame.sort_values(list(frame.columns), ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--reps", default="550", help="enough that the run outlasts the kills")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, events, groups = random.Random(options.seed), Counter[str](), set[int]()
    warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        broken, unbroken = Path(scratch, "broken"), Path(scratch, "unbroken")
        command = [*RUN_SIM, "run", "curran2018", "--reps", options.reps, "--jobs", "2", "--out"]

        def start() -> psutil.Popen:
            run = psutil.Popen(
                [*command, broken], stdout=subprocess.DEVNULL, start_new_session=True
            )
            groups.add(run.pid)
            return run

        run = start()
        while events["parent killed"] + events["worker killed"] < options.kills:
            # Start-up takes a few seconds, and most kills should land among the writes.
            time.sleep(rng.uniform(0.05, 6.5))
            if run.poll() is not None:
                raise SystemExit(f"The run ended by itself, with status {run.returncode}: {events}")
            with suppress(psutil.NoSuchProcess, FileNotFoundError):
                workers = [c for c in run.children() if "popen_loky" in " ".join(c.cmdline())]
                if workers and rng.random() < 0.5:
                    rng.choice(workers).kill()
                    events["worker killed"] += 1
                else:
                    run.kill()
                    run.wait()
                    events["parent killed"] += 1
                    run = start()
                if rng.random() < 0.4:
                    events[damage(broken, rng)] += 1
        status = run.wait()
        time.sleep(1)
        left_behind = members(groups)

        subprocess.run([*command, unbroken], stdout=subprocess.DEVNULL, check=True)
        same = {t: rows(broken, t).equals(rows(unbroken, t)) for t in ("estimates", "fits")}
        same["summary"] = len({(f / "summary.csv").read_text() for f in (broken, unbroken)}) == 1
    print(dict(sorted(events.items())))
    print(f"exit status {status}; equal to an unbroken run: {same}; left behind: {left_behind}")
    raise SystemExit(bool(status or left_behind or not all(same.values())))


if __name__ == "__main__":
    main()
