"""The report of a bifactor fit, and the figure of its absolute fit."""

from pathlib import Path

import pandas as pd

from mnlfa.modelling.fit import Fit
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.page import write_report
from mnlfa.reporting.scatter import Cloud, scatter
from mnlfa.reporting.tables import tabulate


def proportions_chart(proportions: pd.DataFrame) -> Chart:
    caption = (
        f"Observed and expected proportions of {len(proportions):,} categories. Expected ones are "
        "for the whole population, so items that an adaptive test gave to some depart from them."
    )
    cloud = Cloud("", proportions["expected"], proportions["observed"])
    return scatter([cloud], "Expected proportion", "Observed proportion", proportions, caption)


def write_bifactor_report(fit: Fit, data: pd.DataFrame, folder: Path, command: str) -> None:
    proportions = fit.bank.proportions(data)
    tables = {
        "loadings": tabulate("Standardised loadings.", fit.bank.loadings.reset_index()),
        "proportions": tabulate("Proportions of each category.", proportions, 3),
    }
    charts = [("proportions", proportions_chart(proportions))]
    template = Path(__file__).with_name("bifactor_report.html")
    write_report(template, folder, tables, charts, title="A bifactor fit", fit=fit, command=command)
