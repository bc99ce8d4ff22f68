"""Time the ``mnlfa`` commands on many rows and on many items, with their peak memory."""

import sys
import tempfile
from pathlib import Path

from common import describe_machine, measure
from made_data import item_names, make_data

MNLFA = [sys.executable, "-m", "mnlfa"]


def model_file(n_items: int, categories: int, *, moderated: bool) -> str:
    family = "binary" if categories == 2 else "ordinal"
    lines = ['mean = "age"', 'variance = "age"'] * moderated
    lines += ["[items]", *(f'{name} = "{family}"' for name in item_names(n_items))]
    for table in ("intercept_dif", "loading_dif") * moderated:
        lines += [f"[{table}]", *(f'{name} = "age"' for name in item_names(8))]
    return "\n".join(lines)


def main() -> None:
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        data, model, out = (Path(scratch, name) for name in ("data.csv", "model.toml", "out"))

        def report(job: str, *arguments: object) -> None:
            cost = measure(*map(str, arguments), program=MNLFA)
            print(f"{job}: {cost.seconds:.1f} s, {cost.peak_mb:.0f} MB", flush=True)

        def fit(n: int, n_items: int, categories: int, *, moderated: bool) -> None:
            make_data(n, n_items, categories, impact=moderated).to_csv(data, index=False)
            model.write_text(model_file(n_items, categories, moderated=moderated))
            job = f"fit, n={n}, {n_items} items of {categories} categories"
            report(
                job + ", continuous age" * moderated, "fit", data, "--model", model, "--out", out
            )

        for n in 1000, 1000, 10_000, 30_000, 100_000:  # the first may compile
            fit(n, 12, 2, moderated=True)
        make_data(1_000_000, 12, 2, impact=True).to_csv(data, index=False)
        for method in "eap", "map":
            options = "--fit", out / "fit.json", "--out", out / "scores.csv", "--method", method
            report(f"score a million rows, {method}", "score", data, *options)
        for size in (3000, 200, 5), (3000, 2000, 2):
            fit(*size, moderated=False)


if __name__ == "__main__":
    main()
