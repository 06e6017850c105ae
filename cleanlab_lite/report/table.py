"""Build the report's table, with a row for every sample, readable or not."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Mask
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.report.issues import Issues
from cleanlab_lite.report.schema import schema_of
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.task import Task


def build_table(
    task: Task,
    index: DatasetIndex,
    scores: SampleScores,
    issues: Issues,
    decided: Mapping[int, str],
) -> pa.Table:
    """`decided` has the action of each decision, by its row."""
    samples, images, readable = index.samples, index.images, index.readable
    count, whole = len(samples), index.whole or index
    faults = [images.fault(row) if images else None for row in range(count)]
    status = [
        fault.status if fault else "unlabeled" if task.is_labelled and label is None else "ok"
        for fault, label in zip(faults, samples.labels, strict=True)
    ]
    ok = np.array(status) == "ok"
    decoded = np.isin(np.arange(count), readable.rows)
    place = np.zeros(count, dtype=int)
    place[readable.rows] = np.arange(len(readable))

    def spread(values: Any, where: Mask, nan_is_null: bool = False) -> pa.Array:
        if values is None:
            return pa.nulls(count)
        return pa.array(values, from_pandas=nan_is_null).take(pa.array(place, mask=~where))

    def numbered(groups: list[list[int]]) -> list[int | None]:
        number_of = {row: number for number, rows in enumerate(groups, start=1) for row in rows}
        return [number_of.get(row) for row in (images.image_numbers if images else range(count))]

    names: dict[int, list[str]] = {}
    details = {row: [text] for row, text in images.remarks().items()} if images else {}
    details |= {row: [fault.detail] for row, fault in enumerate(faults) if fault}
    details |= {int(readable.rows[at]): [text] for at, text in scores.unscored_reasons.items()}
    for at, text in scores.remarks.items():
        details.setdefault(int(readable.rows[at]), []).append(text)
    for name, findings in issues.items():
        for row, finding in findings.items():
            names.setdefault(row, []).append(name)
            details.setdefault(row, []).append(finding.reason)

    actions = [decided.get(row) for row in range(count)]
    suspect = ok & scores.suspect[place]
    unscored = np.isin(place, list(scores.unscored_reasons))
    has_prob = ok & (~unscored | suspect | [action is not None for action in actions])
    has_guess = has_prob | (decoded & ~ok & (scores.first_labels or scores.reliability != "none"))
    area = images.stats()["area"].astype(int) if images else np.zeros(count, int)
    columns = {
        "id": samples.ids,
        "label": samples.labels,
        "split": samples.splits,
        "status": status,
        "loss": spread(scores.loss, ok),
        "inlier_prob": spread(scores.inlier_prob, has_prob),
        "selected": ok & ~suspect & [action != "drop" for action in actions],
        "suspect": suspect,
        "suggested_label": spread(scores.suggested or None, has_guess),
        "suggested_prob": spread(scores.suggested_prob, has_guess),
        "sha256": index.hashes,
        "duplicate_group": numbered(whole.readable.near_duplicate_sets),
        "issues": [names.get(row, []) for row in range(count)],
        "detail": ["; ".join(dict.fromkeys(details.get(row, []))) or None for row in range(count)],
        "off_topic_prob": spread(scores.off_topic_prob, decoded),
        "copy_group": numbered(whole.readable.duplicate_sets),
        "similar_group": numbered(whole.similar_sets()),
        "decision": actions,
        "cluster": spread(scores.clusters, decoded),
        "caption_prob": spread(scores.caption_prob, decoded, nan_is_null=True),
        "file_stamp": images.stamps if images else pa.nulls(count),
        "area": pa.array(area, mask=area == 0),
        "new": np.zeros(count, bool),
    }
    schema = schema_of(task)
    columns = {each.name: pa.nulls(count, each.type) for each in schema} | columns
    columns |= task.columns(pa.table(columns, schema=schema), samples, images)
    for name, values in scores.columns.items():
        usual = pa.array(columns[name], schema.field(name).type).to_pylist()
        columns[name] = [values.get(row, each) for row, each in enumerate(usual)]
    return pa.table(columns, schema=schema)
