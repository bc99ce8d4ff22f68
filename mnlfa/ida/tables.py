"""The workflow's tables, worded for a report."""

import pandas as pd

from mnlfa.ida.workflow import Result
from mnlfa.reporting.tables import Table, tabulate


def all_tables(result: Result) -> dict[str, Table]:
    description, dimensions = result.description, result.dimensions
    built, checks, plan = result.built, result.checks, result.data.plan
    asked = description.asked.add_prefix(f"{plan.study} ").astype("Int64")
    endorsement = description.endorsement.reset_index()
    endorsement.insert(1, "from", description.cuts.to_numpy())
    loadings = [
        analysis.loadings.add_prefix(f"{name}, factor ")
        for name, analysis in dimensions.by_study.items()
    ]
    parameters = built.fit.parameters.reset_index().rename(columns={"p_value": "p"})
    parameters = parameters.drop(columns=["constraint", "z"])
    is_impact = parameters["name"].str.match("(mean|logvar):")
    is_dif = ~is_impact & (built.fit.structure.specification.column > 0)
    pairs = [
        a.pairs.assign(sample=name)
        for name, a in dimensions.samples.items()
        if a is not dimensions.refit
    ]
    numbers = {
        "samples": ("Records and persons.", _samples(result)),
        "asked": (
            "Answers to each item. A dash means that it was not asked.",
            asked.mask(asked == 0).reset_index(),
        ),
        "endorsement": (
            'The share of records that endorse each item: by giving at least the code in "from".',
            endorsement,
        ),
        "flags": ("Flagged items.", description.flags),
        "correlations": (
            "Tetrachoric or polychoric correlations.",
            pd.concat(pairs).set_index("sample").reset_index(),
        ),
        "fit_indices": (
            "Exploratory factor analyses by WLSMV. Heywood counts the items whose residual "
            "variance is negative.",
            dimensions.indices,
        ),
        "loadings": (
            "Pooled standardised loadings after a geomin rotation, the studies in which each item "
            "passes the rule, and the one-factor refit of those kept.",
            dimensions.items.reset_index(),
        ),
        "study_loadings": (
            "Standardised loadings within each study, after a geomin rotation.",
            pd.DataFrame(index=dimensions.items.index).join(loadings).reset_index(),  # type: ignore[arg-type]
        ),
        "impact": (
            "Impact on the factor's mean and log variance. Covariates are not centred, so under an "
            "interaction or a power, a main effect is the one where the other covariate is 0.",
            parameters[is_impact],
        ),
        "dif": ("DIF in the final model, in the same units.", parameters[is_dif]),
        "item_parameters": ("Item parameters at the anchor.", parameters[~is_impact & ~is_dif]),
        "decisions": ("Every decision of the search, in order.", built.decisions),
        "stability": (
            "Scores of all records from fresh calibration samples, against the final scores: their "
            "correlation and root mean square difference. Refit keeps the final model's terms, and "
            "rebuilt repeats step 3.",
            checks.stability.loc[:, (checks.stability != "").any() | checks.stability.empty],
        ),
        "chosen": ("In how many of the fresh samples step 3 chose each effect.", checks.chosen),
        "agreement": ("Correlations of scores with proportion scores.", checks.agreement),
        "criteria": (
            "Correlations with criteria in the calibration sample, with 95% intervals.",
            checks.criteria,
        ),
    }
    precise = {
        "fit_indices",
        "impact",
        "dif",
        "item_parameters",
        "stability",
        "agreement",
        "criteria",
    }
    return {name: tabulate(*content, 2 + (name in precise)) for name, content in numbers.items()}


def _samples(result: Result) -> pd.DataFrame:
    data, time = result.data, result.data.plan.time
    records = pd.DataFrame({"person": data.person, "time": data.time})
    rows = [
        {"study": name, "persons": own["person"].nunique(), "records": len(own)}
        | {f"least {time}": own["time"].min(), f"greatest {time}": own["time"].max()}
        | {f"mean {time}": own["time"].mean()}
        | {f"mean {time}, calibration": own["time"][data.is_drawn[own.index]].mean()}
        for name, own in [
            *((name, records[data.study == number]) for number, name in enumerate(data.studies)),
            ("all", records),
        ]
    ]
    return pd.DataFrame(rows)
