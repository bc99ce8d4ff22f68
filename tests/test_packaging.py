import os
import subprocess
import sys
import zipfile

from helpers import ROOT


def test_the_wheel_finds_its_designs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    for template in "analysis/report.html", "mnlfa/reporting/templates/page.js":
        assert (tmp_path / "site" / template).is_file()
    script = (
        "import run_sim; from simulation.design_file import read_design; "
        "print(read_design('curran2018')[0], run_sim.__file__)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    found = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert found.split() == [
        str(tmp_path / "site" / name) for name in ("designs/curran2018.toml", "run_sim.py")
    ]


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
