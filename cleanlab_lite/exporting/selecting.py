"""export --select: keep the images that best cover what cleaning leaves."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask, first_equal
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.rules import unwanted_kinds
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.folds import seeded_hash
from cleanlab_lite.report.features import OF_IMAGE, OF_ROW, read_features, read_quality
from cleanlab_lite.report.rows import Rows, pair_rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.selection.unlabeled.coverage import cover, quotas
from cleanlab_lite.settings import Amount
from cleanlab_lite.text import plural

NOT_SELECTED = "not selected"


@dataclass(frozen=True)
class Selector:
    """Each array has an item for each row of a report. An image's first row stands for it."""

    features: Floats
    quality: Floats

    @classmethod
    def open(cls, out: Path, stored: Report) -> "Selector":
        column = OF_ROW if stored.task.one_row_per_image else OF_IMAGE
        return cls(read_features(out, stored, column), read_quality(out, stored))

    def following(self, stored: Report, today: Report) -> "Selector":
        """For the same rows in `today`'s order, which differs if files have moved."""
        if stored.texts("sha256") == today.texts("sha256"):
            return self
        pairs = pair_rows(Rows.of(stored), Rows.of(today))
        rows = np.array(sorted(pairs, key=pairs.__getitem__))
        holders = first_equal(stored.image_numbers.tolist())[rows]
        return Selector(self.features[holders], self.quality[rows])

    def qualities(self, rows: list[int]) -> dict[int, float]:
        """In place of their areas, to choose among duplicates."""
        return {row: float(self.quality[row]) for row in rows}

    def thin(self, plan: CleaningPlan, amount: Amount, by_split: bool = False) -> Ints:
        """Drop the other images from `plan`. Returns a row of each chosen one, class by class.

        A labelled set's held-out splits stay whole, and do not count. A corpus has no accuracy to
        measure, so all of it is thinned: `by_split`, each split keeps its share.
        """
        if plan.report.task.is_labelled and plan.held_out.all():
            raise InputError(
                "Every image is held out, and --select thins only training images. Draw new splits "
                "with --split, or scan with --split-column none."
            )
        report, image = plan.report, first_equal(plan.report.image_numbers.tolist())
        thinned = ~mark(plan.without_image, len(report))
        if report.task.is_labelled:
            thinned &= ~plan.held_out
        if report.task.one_row_per_image:
            thinned &= plan.weights > 0
        fixed = mark(image[_kept_by_reviewer(plan) & thinned], len(report))
        usable = mark(image[thinned], len(report)) & ~np.isnan(self.features[:, 0])
        if not report.task.is_labelled:
            usable &= fixed | ~_unwanted_but_held_out(plan)
        rows = np.flatnonzero(usable)
        names = [report.texts("sha256")[row] or "" for row in rows]
        rows = rows[np.argsort(seeded_hash(names, report.settings["seed"]), kind="stable")]
        kinds = report.texts("split") if by_split else _rarest_classes(plan, image)
        named, strata = np.unique([kinds[row] or "" for row in rows], return_inverse=True)
        count, has_class = amount.of(len(rows)), named != ""
        shares = quotas(strata, fixed[rows], count, optional=-1 if has_class.all() else 0)
        members = np.split(rows[np.argsort(strata, kind="stable")], np.cumsum(np.bincount(strata)))
        parts = zip(members, shares, strict=False)
        found = [cover(self.features, own, self.quality, fixed, share) for own, share in parts]
        chosen = np.concatenate([np.arange(0), *found])
        for row in np.flatnonzero(thinned & ~np.isin(image, chosen)).tolist():
            plan.drop(row, NOT_SELECTED if plan.weights[row] else plan.reasons[row])
            plan.without_image.add(row)
        _warn(plan, count, chosen, shares[has_class])
        return chosen


def _kept_by_reviewer(plan: CleaningPlan) -> Mask:
    """In a corpus, `confirm` says that an image is wanted, unless it was said of a cluster."""
    is_corpus = not plan.report.task.is_labelled
    kept = (
        row
        for row, each in plan.decisions.items()
        if each.keeps_file or (is_corpus and each.accepts_label and not each.of_cluster)
    )
    return mark(kept, len(plan.report)) & (plan.weights > 0)


def _unwanted_but_held_out(plan: CleaningPlan) -> Mask:
    """Cleaning leaves these alone, but they must not be chosen."""
    report = plan.report
    unwanted = report.with_issue(*(kind.name for kind in unwanted_kinds(plan)))
    if plan.on_suspect != "keep" and "outlier" not in plan.config.kinds_to_keep:
        unwanted |= report.suspects(plan.threshold) & ~mark(plan.decisions, len(report))
    return unwanted & plan.held_out


def _rarest_classes(plan: CleaningPlan, image: Ints) -> list[str | None]:
    """For each image's first row. An image with several classes counts for the rarest."""
    staying = np.flatnonzero(plan.weights).tolist()
    named = [(image[row], name) for row in staying for name in plan.names(plan.labels[row])]
    sizes = Counter(name for _, name in named)
    rarest: list[str | None] = [None] * len(image)
    for row, name in sorted(named, key=lambda pair: (sizes[pair[1]], pair[1]), reverse=True):
        rarest[row] = name
    return rarest


def _warn(plan: CleaningPlan, count: int, chosen: Ints, shares: Ints) -> None:
    if len(chosen) > count:
        plan.warnings.append(
            f"A reviewer has kept {plural(len(chosen), 'image')}, so those are selected in place "
            f"of {count:,}."
        )
    elif len(chosen) < count:
        plan.warnings.append(
            f"Cleaning leaves only {plural(len(chosen), 'image')} to select from, so all stay."
        )
    if plan.report.task.is_labelled and (empty := int(np.sum(shares == 0))):
        plan.warnings.append(
            f"So few are selected that {empty:,} of the classes may have no image."
        )
