"""The cleaning plan of a set of masks. Most of a suspect mask is right, so it stays by default."""

import numpy as np

from cleanlab_lite.cleaning.duplicates import drop_duplicates
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.rules import Suspects
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.tasks.masks.issues import BROKEN_MASK


def drop_suspects_on_request(plan: CleaningPlan) -> None:
    Suspects(plan).treat(plan, "drop" if plan.on_suspect == "drop" else "keep")


def drop_broken(plan: CleaningPlan) -> None:
    """In every split, unless a reviewer has kept the files."""
    if BROKEN_MASK.name in plan.config.kinds_to_keep:
        return
    for row in np.flatnonzero(plan.report.with_issue(BROKEN_MASK.name)).tolist():
        decision = plan.decisions.get(row)
        if not (decision and (decision.keeps_file or decision.action == "drop")):
            plan.drop(row, f"{BROKEN_MASK.name}: {plan.report.texts('detail')[row]}")


def keep_best_duplicates(plan: CleaningPlan) -> None:
    """One image may have two masks, and then one that is no suspect stays."""
    areas, suspects = plan.areas, plan.report.suspects()
    plan.areas = lambda rows: {row: (not suspects[row], x) for row, x in areas(rows).items()}
    drop_duplicates(plan)
    plan.areas = areas


def warn_of_kept_suspects(plan: CleaningPlan) -> None:
    undecided = ~mark(plan.decisions, len(plan.report))
    if count := int(np.sum(plan.report.suspects(plan.threshold) & undecided & (plan.weights > 0))):
        plan.warnings.append(
            f"{count:,} suspect masks are kept as they are. Correct them, or drop them in ilfb "
            "review. --on-suspect drop drops those of the training split."
        )
