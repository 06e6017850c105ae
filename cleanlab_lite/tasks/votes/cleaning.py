"""With several annotators, a row gets its best label even if it is no suspect."""

import numpy as np

from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.rules import Suspects


def take_best_labels(plan: CleaningPlan) -> None:
    """A suspect whose best label is still the majority's stays, unless it is off-topic."""
    suspects, on_suspect = Suspects(plan), plan.config.on_suspect
    if on_suspect == "keep":
        return
    for row in np.flatnonzero(suspects.sure).tolist():
        plan.relabel(row, suspects.suggested[row], "label: the votes and the image favour it")
    suspects.rows &= ~suspects.sure
    suspects.flagged &= suspects.rows & (suspects.differs | suspects.off_topic)
    suspects.treat(plan, "weight" if on_suspect == "weight" else "relabel")
