"""A decision, and how a line that a person may have typed becomes one."""

import difflib
import math
from collections.abc import Set
from dataclasses import dataclass, field

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.decisions import Line, is_yes
from cleanlab_lite.text import normalize_name, printable


@dataclass(frozen=True)
class Decision:
    """`label` is set for `relabel`, and for an `adjust` that changes the class too."""

    action: str
    label: str | None = None
    label_only: bool = False
    """Of a relabel: whether it says nothing of the file, as `confirm` does not."""
    of_cluster: bool = field(default=False, compare=False)
    """Whether it was made on a whole cluster at once."""

    @property
    def keeps_file(self) -> bool:
        """Whether the file stays, whatever the rules for duplicates and leaks say."""
        return self.action == "keep" or (self.action == "relabel" and not self.label_only)

    @property
    def accepts_label(self) -> bool:
        return self.action in ("confirm", "keep")


Decisions = dict[int, Decision]


def actions_of(decisions: Decisions) -> dict[int, str]:
    return {row: each.action for row, each in decisions.items()}


def class_decision(line: Line, today: str | None, classes: Set[str], where: str) -> Decision | None:
    """None if the decision was made on another label than the row has `today`."""
    action, given, label_only = line.action, line.given_label, is_yes(line.label_only)
    if action == "adjust":
        raise InputError(
            f"{where} says adjust, which is for a loose box. Write confirm, keep, relabel or drop."
        )
    if not classes:  # The labels play no part, as in a corpus.
        return Decision("keep" if action == "relabel" else action)
    has_other_label = line.label and not _alike(line.label, given or today or "")
    if action in ("confirm", "keep") and has_other_label:
        raise InputError(
            f"{where} says {action}, beside the other label '{line.label}'. Which is meant? Write "
            "relabel to change the label, or empty the label to keep it."
        )
    # A spreadsheet may have saved the label without the quotes that kept its outer spaces.
    is_same = (
        today and _alike(given, today) and (given in (today, today.strip()) or given not in classes)
    )
    is_stale = given and not is_same
    if action == "relabel" and class_named(line.label, classes) == [today]:
        if given and not is_stale:
            raise InputError(
                f"{where} relabels as '{line.label}', the label that the image has. Write the new "
                "one, under new_label in suspects.csv. If the label is right, write confirm."
            )
        return Decision("confirm" if label_only else "keep")  # The data was corrected since.
    if is_stale:
        return None
    if action != "relabel":
        return Decision(action)
    return Decision(action, known_class(line.label, classes, where), label_only)


def known_class(label: str, classes: Set[str], where: str) -> str:
    if len(alike := class_named(label, classes)) == 1:
        return alike[0]
    close = alike or difflib.get_close_matches(label, classes) or sorted(classes)
    raise InputError(
        f"{where} relabels as '{label}', which is no class of this data. Write one such as: "
        f"{listing(close)}. To add a class, write yes in a column new_class."
    )


def class_named(label: str, classes: Set[str]) -> list[str]:
    return [label] if label in classes else sorted(name for name in classes if _alike(name, label))


def _alike(one: str, other: str) -> bool:
    return _normalize_label(one) == _normalize_label(other)


def _normalize_label(label: str) -> str | float:
    """Normalise a label as a spreadsheet would: it saves 007 as 7, and True as TRUE."""
    try:
        return "nan" if math.isnan(number := float(label)) else number
    except ValueError:
        return normalize_name(printable(label))
