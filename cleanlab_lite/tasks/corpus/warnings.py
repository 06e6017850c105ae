"""Warnings about the parts of a corpus on which only a person can decide."""

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.text import plural

_LARGE_SHARE = 0.24  # A judgement: a group of about a quarter is too large to drop unasked.
_NEARLY_ALL = 0.95


def ambiguous_groups(groups: Ints, scores: SampleScores, feedback: Feedback) -> list[str]:
    """A group that stands apart needs a person's word if it was kept, or is large."""
    members = (groups == number for number in range(1, groups.max() + 1))
    undecided = (own for own in members if not feedback.known[own].any())
    sizes = ((own.mean(), scores.suspect[own].mean()) for own in undecided)
    shares = [share for share, rejected in sizes if rejected < 0.5 or share > _LARGE_SHARE]
    if not shares:
        return []
    parts = sorted((share for share in (*shares, 1 - sum(shares)) if share > 0.005), reverse=True)
    *first, last = (f"{share:.0%}" for share in parts)
    return [
        f"The corpus is ambiguous: it falls into {'two' if len(parts) == 2 else len(parts)} "
        f"distinct groups, of {', '.join(first)} and {last}. Any of them may be junk. The review "
        "page shows each smaller group as one cluster, to keep or drop. Or say what is "
        "wanted with --about, or give a few such images with --like."
    ]


def clusters_without_examples(numbers: Ints, rejected: Mask, feedback: Feedback) -> list[str]:
    lost = np.bincount(numbers, rejected & ~feedback.known) > np.bincount(numbers) / 2
    if not lost.any():
        return []
    return [
        f"--like rejects {plural(int(lost.sum()), 'whole cluster')}, of "
        f"{plural(int(lost[numbers].sum()), 'image')}, that no example resembles. A wanted kind "
        "that has no example is dropped with them. Look at the first clusters of the review page, "
        "and keep those that you want, or add an example of each."
    ]


def nothing_fits(scores: SampleScores) -> list[str]:
    warning = (
        "Hardly any image fits --about. Write it in English, as a plain description such as "
        '"a photo of a flower". If the text model does not know the subject, use --like.'
    )
    return [warning] if scores.suspect.mean() > _NEARLY_ALL else []
