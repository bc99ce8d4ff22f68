"""Print the figures of docs/findings.md from a finished run of curran2018."""

import argparse

import pandas as pd

import analysis

SCORINGS = ["unconditional", "impact_only", "impact_dif"]


def worst(rows: pd.DataFrame) -> str:
    row = rows.loc[rows["relative_bias"].abs().idxmax()]
    return f"{row['relative_bias']:+.1%} ({100 * row['relative_bias_mcse']:.1f})"


def over_ten_percent(rows: pd.DataFrame) -> str:
    return str((rows["relative_bias"].abs() > 0.1).sum())


def mean_rate(rows: pd.DataFrame) -> str:
    mcse = (rows["rejection_rate_mcse"] ** 2).sum() ** 0.5 / len(rows)
    return f"{rows['rejection_rate'].mean():.3f} ({mcse:.3f})"


def highest_rate(rows: pd.DataFrame) -> str:
    row = rows.loc[rows["rejection_rate"].idxmax()]
    return f"{row['rejection_rate']:.3f} ({row['rejection_rate_mcse']:.3f})"


def rmse(rows: pd.DataFrame) -> str:
    return f"{rows['rmse'].item():.3f} ({rows['rmse_mcse'].item():.3f})"


HARD = (
    "regression == 'z1' and items == 6 and impact == 'MMMV' "
    "and dif_size == 'large' and dif_share == .66"
)
FINDINGS = [
    (mean_rate, "truth == 0"),
    (highest_rate, "truth == 0"),
    *((mean_rate, f"truth == 0 and items == {items}") for items in (6, 12, 24)),
    *((rmse, f"{HARD} and n == {n}") for n in (500, 1000, 2000)),
    (worst, "regression == 'z1'"),
    *((worst, f"regression == 'z2' and term == '{t}'") for t in ("score", "age", "sex", "study")),
    (over_ten_percent, "regression == 'z2' and term == 'score'"),
    (over_ten_percent, "regression == 'z2' and term != 'score'"),
    *((worst, f"regression == 'z3' and term == '{t}'") for t in ("score", "age", "stress")),
    (worst, "term == 'stress' and items == 24 and n == 2000"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default="results/curran2018")
    study = analysis.load(parser.parse_args().folder)
    summary = study.summary
    print(f"{' / '.join(SCORINGS)} / true_score, with Monte Carlo standard errors")
    for finding, condition in FINDINGS:
        by_scoring = summary.query(condition).groupby("scoring", sort=False)
        print(f"{finding.__name__}, {condition}")
        print("   ", " / ".join(finding(rows) for _, rows in by_scoring))
    print(summary.groupby("scoring", sort=False)["true_score_r"].agg(["min", "max"]).round(3))
    print(study.failures.groupby("scoring", sort=False).sum().filter(like="failed"))


if __name__ == "__main__":
    main()
