"""From a verdict on the readable images to a table with a row for every sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Mask
from cleanlab_lite.data.survey import Survey
from cleanlab_lite.report.findings import Finding, copy_findings, copy_groups, quality_findings
from cleanlab_lite.report.schema import ISSUES, SCHEMA
from cleanlab_lite.selection.verdict import Verdict


def build_table(survey: Survey, verdict: Verdict, labelled: bool) -> pa.Table:
    samples, images, cohort = survey.samples, survey.images, survey.cohort
    count = len(samples)
    faults = [images.fault(row) if images else None for row in range(count)]
    status = [
        fault.status if fault else "unlabeled" if labelled and label is None else "ok"
        for fault, label in zip(faults, samples.labels, strict=True)
    ]
    ok = np.array(status) == "ok"
    readable = np.isin(np.arange(count), cohort.rows)
    place = np.zeros(count, dtype=int)
    place[cohort.rows] = np.arange(len(cohort))

    def spread(values: Any, where: Mask) -> pa.Array:
        if values is None:
            return pa.nulls(count)
        return pa.array(values).take(pa.array(place, mask=~where))

    groups = copy_groups(cohort)
    group_of = {row: number for number, rows in enumerate(groups, start=1) for row in rows}
    findings = [*_verdict_findings(survey, verdict), *copy_findings(samples, groups)]
    if images:
        findings += quality_findings(cohort, images.traits())
    issues: dict[int, list[str]] = {}
    details = {row: [fault.detail] for row, fault in enumerate(faults) if fault}
    details |= {int(cohort.rows[at]): [remark] for at, remark in verdict.remarks.items()}
    for finding in sorted(findings, key=lambda finding: ISSUES.index(finding.issue)):
        issues.setdefault(finding.row, []).append(finding.issue)
        details.setdefault(finding.row, []).append(finding.detail)

    suspect = ok & verdict.suspect[place]
    columns = {
        "id": samples.ids,
        "label": samples.labels,
        "split": samples.splits,
        "status": status,
        "loss": spread(verdict.loss, ok),
        "inlier_prob": spread(verdict.inlier_prob, ok),
        "selected": ok & ~suspect,
        "suspect": suspect,
        "suggested_label": spread(verdict.suggested, readable),
        "suggested_prob": spread(verdict.suggested_prob, readable),
        "sha256": images.hashes if images else pa.nulls(count),
        "duplicate_group": [group_of.get(row) for row in range(count)],
        "issues": [issues.get(row, []) for row in range(count)],
        "detail": ["; ".join(details.get(row, [])) or None for row in range(count)],
    }
    return pa.table(columns, schema=SCHEMA)


def _verdict_findings(survey: Survey, verdict: Verdict) -> Iterator[Finding]:
    rows, suggested = survey.cohort.rows, verdict.suggested
    for at in np.flatnonzero(verdict.outlier):
        reason = "fits no class" if suggested else "unlike the images that were kept"
        yield Finding(int(rows[at]), "outlier", reason)
    if suggested:
        for at in np.flatnonzero(verdict.suspect):
            label = survey.samples.labels[rows[at]]
            yield Finding(int(rows[at]), "label", f"labelled {label}, may be {suggested[at]}")
