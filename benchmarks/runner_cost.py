"""Time a trivial study of 100,000 replications beside R's SimDesign, on one core."""

import subprocess
import tempfile
import time
from pathlib import Path

from common import RUN_SIM, beside_peers

SIMDESIGN = """
suppressMessages(library(SimDesign))
started <- Sys.time()
result <- runSimulation(
  createDesign(n = 30), replications = 100000, seed = 1, verbose = FALSE, save = FALSE,
  generate = function(condition, fixed_objects) rnorm(condition$n),
  analyse = function(condition, dat, fixed_objects) c(mu = mean(dat)),
  summarise = function(condition, results, fixed_objects) c(bias = bias(results$mu, 0)))
cat(as.numeric(Sys.time() - started, units = "secs"), as.character(packageVersion("SimDesign")))
"""


def main() -> None:
    rscript = beside_peers(__doc__).rscript or "Rscript"
    study = str(Path(__file__).with_name("trivial_study.py"))
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            said = subprocess.check_output([rscript, "-e", SIMDESIGN], cwd=folder, text=True)
            theirs, (inner, version) = time.perf_counter() - started, said.split()[-2:]
            options_of_run = "--out", "out", "--jobs", "1", "--no-report"
            started = time.perf_counter()
            subprocess.check_output([*RUN_SIM, "run", study, *options_of_run], cwd=folder)
            ours = time.perf_counter() - started
        print(
            f"run-sim {ours:.2f} s; SimDesign {version} {theirs:.2f} s, {theirs / ours:.1f}x "
            f"({float(inner):.2f} s without starting R)"
        )


if __name__ == "__main__":
    main()
