"""Report on a folder in another way than its stored design asks, without changing it."""

from mnlfa.errors import InputError, suggest
from simulation.storage.folder import Results
from simulation.storage.manifest import first_difference, manifest_for
from simulation.study import Study

_USABLE = ("own", "common")


def with_overrides(results: Results, usable: str | None, study: Study | None = None) -> Results:
    """Take the choice of replications from ``usable``, and the rest of the plan from ``study``."""
    stored = results.manifest
    plan = dict(stored.report)
    if study:
        given = manifest_for(study, stored.replications)
        if difference := first_difference(stored, given):
            raise InputError(
                f"{results.path} holds a different study: {difference}. A design for its report "
                "may change only figures, tables, claims, labels and [report]."
            )
        if first_difference(given, stored):
            raise InputError(
                f"The design has levels, scorings or other parts that {results.path} lacks. Run it "
                "into that folder first."
            )
        plan = dict(study.report)
    if usable is not None:
        if usable not in _USABLE:
            raise InputError(f'usable cannot be "{usable}". {suggest(usable, _USABLE)}')
        plan["report"] = plan.get("report", {}) | {"usable": usable}
    return Results(results.path, stored.model_copy(update={"report": plan}))
