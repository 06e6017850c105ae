"""Build the report's table, with a row for every sample, readable or not."""

from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Mask
from cleanlab_lite.data.boxes.crops import Boxes
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.tags import tags_of
from cleanlab_lite.issues import Issues
from cleanlab_lite.report.decisions.decision import Decisions
from cleanlab_lite.report.schema import SCHEMA
from cleanlab_lite.selection.scores import SampleScores


def build_table(
    index: DatasetIndex, scores: SampleScores, issues: Issues, labelled: bool, decisions: Decisions
) -> pa.Table:
    samples, images, readable = index.samples, index.images, index.readable
    count, whole = len(samples), (index.pictures or index).readable
    boxes = images if isinstance(images, Boxes) else None
    faults = [images.fault(row) if images else None for row in range(count)]
    status = [
        fault.status if fault else "unlabeled" if labelled and label is None else "ok"
        for fault, label in zip(faults, samples.labels, strict=True)
    ]
    ok = np.array(status) == "ok"
    decoded = np.isin(np.arange(count), readable.rows)
    place = np.zeros(count, dtype=int)
    place[readable.rows] = np.arange(len(readable))

    def spread(values: Any, where: Mask) -> pa.Array:
        if values is None:
            return pa.nulls(count)
        return pa.array(values).take(pa.array(place, mask=~where))

    def numbered(groups: list[list[int]]) -> list[int | None]:
        number_of = {row: number for number, rows in enumerate(groups, start=1) for row in rows}
        return [number_of.get(row) for row in (boxes.picture.tolist() if boxes else range(count))]

    names: dict[int, list[str]] = {}
    details = {row: [fault.detail] for row, fault in enumerate(faults) if fault}
    details |= {int(readable.rows[at]): [text] for at, text in scores.unscored_reasons.items()}
    if boxes:
        empty = (row for row, (_, k) in enumerate(boxes.layout.rows) if k is None)
        details = {row: ["an image with no boxes"] for row in empty} | details
    for name, findings in issues.items():
        for row, finding in findings.items():
            names.setdefault(row, []).append(name)
            details.setdefault(row, []).append(finding.reason)

    actions = [decisions[row].action if row in decisions else None for row in range(count)]
    suspect = ok & scores.suspect[place]
    unscored = np.isin(place, list(scores.unscored_reasons))
    has_prob = ok & (~unscored | suspect | [action is not None for action in actions])
    has_guess = has_prob | (decoded & ~ok & (scores.reliability != "none"))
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
        "duplicate_group": numbered(whole.near_copy_groups),
        "issues": [names.get(row, []) for row in range(count)],
        "detail": ["; ".join(dict.fromkeys(details.get(row, []))) or None for row in range(count)],
        "off_topic_prob": spread(scores.off_topic_prob, decoded),
        "copy_group": numbered(whole.copy_groups),
        "decision": actions,
        "cluster": spread(scores.clusters, decoded),
        "file_stamp": images.stamps if images else pa.nulls(count),
    }
    if samples.multi_label:
        columns["labels"] = [label and tags_of(label) for label in samples.labels]
        columns["suggested_labels"] = spread([*map(tags_of, scores.suggested)] or None, has_guess)
    rest = {each.name: pa.nulls(count, each.type) for each in SCHEMA} | box_columns(images)
    return pa.table(rest | columns, schema=SCHEMA)


def box_columns(images: PictureSet | None) -> dict[str, list[Any]]:
    if not isinstance(images, Boxes):
        return {}
    ids = [images.pictures.samples.ids[number] for number in images.picture]
    return {"image_id": ids, "box": [each.corners for each in images.placed]}
