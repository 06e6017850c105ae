"""A suspect list of tags names the tags that are in doubt."""

from dataclasses import replace

from cleanlab_lite.annotations import Tags
from cleanlab_lite.report.common_issues import LABEL, find_labels
from cleanlab_lite.report.issues import Findings, ScanData


def _doubted(data: ScanData) -> Findings:
    suggested = dict(zip(data.index.readable.rows.tolist(), data.scores.suggested, strict=False))
    for finding in find_labels(data):
        old = set(Tags.names_in(data.index.samples.labels[finding.row]))
        new = set(Tags.names_in(suggested[finding.row]))
        doubts = [f"the tag {tag} may be missing" for tag in sorted(new - old)]
        doubts += [f"the tag {tag} may be wrong" for tag in sorted(old - new)]
        yield finding._replace(reason=", ".join(doubts))


DOUBTED_TAGS = replace(LABEL, find=_doubted)
