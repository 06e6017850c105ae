"""Ask the text model whether each class's images fit its name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.annotations import Tags
from cleanlab_lite.arrays import Floats, Ints, Mask, l2_normalize
from cleanlab_lite.errors import listing
from cleanlab_lite.report.set_issues import EXAMPLES, MISNAMED_CLASS, SetIssue
from cleanlab_lite.scoring.prepare.text_embedder import LOGIT_SCALE, TextEmbedder
from cleanlab_lite.scoring.set_issues.evidence import Evidence
from cleanlab_lite.selection.misnamed import NameLogits, are_alike

_FIRST_LOOK, _SECOND_LOOK = 4, 24  # Images of each class, and of each that is then in doubt.
_BUDGET = 2000  # Images in each look, unless that leaves a class fewer than the next.
_MIN_ROWS = 3
_MAX_COMPARED = 200  # Rows of a class, for the backbone's opinion.
_MAX_NAMED = 6  # Classes of one fault that its text names.


def find_misnamed(evidence: Evidence) -> Iterator[tuple[SetIssue, Mask]]:
    """Each fault, and the rows that it explains."""
    embedder, features = evidence.data.text_embedder, evidence.data.features
    members = _members(evidence)
    if not embedder or features is None or len(members) < 2:
        return
    names, rows = [*members], [*members.values()]
    if (texts := embedder.texts(names)) is None:
        return
    logits = _look(embedder, texts, dict(enumerate(rows)), _FIRST_LOOK)
    doubted = executor.agree(NameLogits([*logits.values()]).doubted())
    if not len(doubted):
        return
    logits |= _look(embedder, texts, {at: rows[at] for at in doubted.tolist()}, _SECOND_LOOK)
    seen = NameLogits([*logits.values()])
    faults = seen.exchanges(doubted)
    for own, other in seen.takeovers(np.setdiff1d(doubted, [x for each in faults for x in each])):
        if are_alike(*(l2_normalize(features[rows[x][:_MAX_COMPARED]]) for x in (own, other))):
            faults.append({own: other})
    for fault in executor.agree(faults):
        examples = {}
        for own, new in [*fault.items()][:_MAX_NAMED]:
            clearest = np.argsort(logits[own][:, own] - logits[own][:, new], kind="stable")
            caption = f"Labelled {names[own]}, and like {names[new]}"
            examples[caption] = evidence.sample_rows(rows[own][clearest[:EXAMPLES]])
        fits = {names[own]: names[new] for own, new in fault.items()}
        issue = SetIssue(MISNAMED_CLASS, [*fits], _describe(fits), examples=examples)
        # The model has learnt the wrong name, so an image with the right one looks wrong.
        pairs = zip(evidence.labels, evidence.scores.suggested, strict=True)
        yield issue, np.array([guess in fits and fits[guess] == label for label, guess in pairs])


def _members(evidence: Evidence) -> dict[str, Ints]:
    """The training rows of each class that has enough of them. Tags have none."""
    found = defaultdict[str, list[int]](list)
    if evidence.data.index.samples.annotation_type is not Tags:
        for row in evidence.training.tolist():
            found[evidence.labels[row] or ""].append(row)
    return {name: np.array(rows) for name, rows in sorted(found.items()) if len(rows) >= _MIN_ROWS}


def _look(
    embedder: TextEmbedder, texts: Floats, rows: Mapping[int, Ints], most: int
) -> dict[int, Floats]:
    """For each class, the logits of its first rows."""
    chosen = [own[: max(min(most, _BUDGET // len(rows)), _MIN_ROWS)] for own in rows.values()]
    images = np.split(embedder.images(np.concatenate(chosen)), np.cumsum([*map(len, chosen)])[:-1])
    return {at: LOGIT_SCALE * own @ texts.T for at, own in zip(rows, images, strict=True)}


def _describe(fits: Mapping[str, str]) -> str:
    pairs = listing((f"{own} looks like {new}" for own, new in fits.items()), _MAX_NAMED)
    if len(fits) == 1:
        [(own, new)] = fits.items()
        return (
            f"Most images of {own} look like {new}, and the backbone cannot tell the two classes "
            "apart. Check where that class was filled from."
        )
    how = "swapped" if len(fits) == 2 else "shifted"
    return (
        f"The names of {len(fits):,} classes seem {how}: {pairs}. Rename the folders, or correct "
        "the list of class names."
    )
