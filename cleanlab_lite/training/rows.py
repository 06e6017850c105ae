"""The rows that `train` fits after cleaning, and its account of them."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Floats
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.training import training_weights
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.selection.label_noise.labels import Labels, class_names
from cleanlab_lite.splits import held_out
from cleanlab_lite.training.fitting import Fit


def training_rows(
    index: DatasetIndex, plan: CleaningPlan, decided: list[int]
) -> tuple[Labels, Labels, Floats]:
    """The readable rows' labels as given and as cleaned, and the cleaned rows' weights."""
    rows = index.readable.rows
    training, one_fold = ~held_out(index.splits), index.readable.folds(1)
    cleaned, weights = [plan.labels[row] for row in rows], training_weights(plan)[rows]
    if len(class_names(cleaned, weights > 0)) < 2:
        raise InputError(
            "Cleaning leaves fewer than two classes to train on. Check the decisions and "
            "--threshold. If the model has learnt nothing, all labels are in doubt: give more "
            "--epochs, or use --on-suspect keep."
        )
    names = sorted({*class_names(index.labels, training), *class_names(cleaned, training)})
    labels = Labels.of(cleaned, names, weights > 0, one_fold)
    given = Labels.of(index.labels, names, training, one_fold)
    return given, replace(labels, confirmed=np.isin(rows, decided)), weights


def count_rows(images: Images, given: Labels, labels: Labels, fit: Fit) -> dict[str, Any]:
    faults = Counter(f.status for row in range(len(images.samples)) if (f := images.fault(row)))
    used = fit.weights > 0
    sizes = dict.fromkeys(fit.classifier.classes, 0)
    for number in labels.given[used]:
        for name in fit.classifier.annotation.names_in(labels.names[number]):
            sizes[name] += 1
    return {
        "samples": len(images.samples),
        "trained_on": int(used.sum()),
        "relabelled": int(np.sum(used & (labels.given != given.given))),
        "dropped": int(np.sum(given.training & ~used)) - fit.held_back,
        "held_back": fit.held_back,
        "unreadable": faults["unreadable"],
        "missing": faults["missing"],
        "ignored": images.samples.ignored.total(),
        "classes": sizes,
    }


def usage_table(index: DatasetIndex, plan: CleaningPlan, weights: Floats) -> pa.Table:
    samples, weight = index.samples, np.zeros(len(plan.labels))
    weight[index.readable.rows] = weights
    trained_as = [label if used else None for label, used in zip(plan.labels, weight, strict=True)]
    texts = {"id": samples.ids, "label": samples.labels, "split": samples.splits}
    texts["trained_as"] = trained_as
    columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
    return pa.table(columns | {"weight": weight})
