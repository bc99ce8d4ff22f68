"""Write an example's files, and say which command to try on them."""

from pathlib import Path

from mnlfa.errors import InputError, suggest
from mnlfa.example import DATA, MODEL
from mnlfa.replacing import check_folder


def write_example(folder: Path, kind: str, seed: int) -> tuple[list[Path], list[str]]:
    kinds = {"fit": _fit, "ida": _ida, "bank": _bank}
    if kind not in kinds:
        raise InputError(f'--kind cannot be "{kind}". {suggest(kind, kinds)}')
    check_folder(folder)
    contents, command, option = kinds[kind](seed)
    paths = {folder / name: text.encode() for name, text in contents.items()}
    for path, content in paths.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists already. Give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in paths.items():
        path.write_bytes(content)
    data, settings, *_ = map(str, paths)
    return list(paths), ["mnlfa", command, data, option, settings, "--out", str(folder / command)]


def _fit(_: int) -> tuple[dict[str, str], str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in (DATA, MODEL)}, "fit", "--model"


def _ida(seed: int) -> tuple[dict[str, str], str, str]:
    from mnlfa.ida.example import PLAN, example_data

    data = example_data(seed).to_csv(index=False)
    return {"data.csv": data, "plan.toml": PLAN.read_text(encoding="utf-8")}, "ida", "--plan"


def _bank(seed: int) -> tuple[dict[str, str], str, str]:
    from mnlfa.adaptive.example import example_data, example_model

    calibration, new_sample, dif_items = example_data(seed)
    label = (
        "# A model for simulated data. No person in them is real.\n"
        f"# In new.csv these items have lost most of their loading: {', '.join(dif_items)}\n"
    )
    old, new = (data.to_csv(index=False, float_format="%g") for data in (calibration, new_sample))
    model = label + example_model().to_toml()
    return {"calibration.csv": old, "model.toml": model, "new.csv": new}, "fit", "--model"
