"""Write a design to start from."""

import re
from pathlib import Path

from mnlfa.atomic import write_text
from mnlfa.errors import InputError
from mnlfa.settings import read_text
from simulation.design import is_code
from simulation.design_file import find_design, to_name


def write_design(path: Path, source: str | None) -> None:
    if path.exists():
        raise InputError(f"{path} exists already. Give another name.")
    if path.suffix.lower() not in (".toml", ".py"):
        raise InputError(f"{path} should end in .toml, or in .py for a study in Python.")
    name, found = (
        to_name(path.stem),
        find_design(source or ("welch" if is_code(path) else "starter")),
    )
    if found.suffix.lower() not in (".toml", ".py", ".json"):
        raise InputError(f"--from {source}: give a design (.toml or .py), or a fit.json.")
    if is_code(path) != is_code(found):
        raise InputError(
            f"a copy of {source} should end in {'.py' if is_code(found) else '.toml'}."
        )
    if found.suffix.lower() == ".json":
        from simulation.factor_scores.from_fit import design_from_fit  # slow to import

        text = design_from_fit(found, name)
    else:
        text = re.sub(r"(?m)^name\s*=.*$", f'name = "{name}"', read_text(found), count=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, text)
