"""The steps of a scan: read the set, prepare it, score it, and write the report."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from cleanlab_lite import executor
from cleanlab_lite.cleaning.training import with_final_labels
from cleanlab_lite.commands.rescan import LastScan
from cleanlab_lite.commands.result import Result
from cleanlab_lite.commands.scan_outputs import ScanOutputs
from cleanlab_lite.decisions.decision import actions_of
from cleanlab_lite.decisions.following import History
from cleanlab_lite.decisions.reopen import carry_decisions
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_to_scan
from cleanlab_lite.images.decode import pillow_settings
from cleanlab_lite.images.sources.files import file_stamp
from cleanlab_lite.report.changes import with_changes
from cleanlab_lite.report.features import has_features
from cleanlab_lite.report.freshness import annotations_hash
from cleanlab_lite.report.issues import ScanData, find_issues
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.schema import SCORE_COLUMNS, Report, places_from
from cleanlab_lite.report.set_issues import as_header
from cleanlab_lite.report.summary import summarise
from cleanlab_lite.report.table import build_table
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.set_issues.examine import Examined, examine
from cleanlab_lite.selection.scores import METHOD_VERSIONS, SampleScores
from cleanlab_lite.settings import ONLY_FOR_SCAN
from cleanlab_lite.task import Task
from cleanlab_lite.tasks import stored_report, task_of
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors
from cleanlab_lite.vision.training.checkpoints import clear_checkpoints

_NEIGHBOURS = 6  # Two lines of a card.
_MAX_OFF_TOPIC = 5000  # Get neighbours. Each costs a pass over the set, and few review more.


@pillow_settings()
@explain_device_errors()
def read_source(run: Run, samples: Samples | None = None) -> Samples:
    """Read the set unless its `samples` are given, and check that it can be scored."""
    runtime = choose_runtime(run.model)
    if samples is None:
        samples = read_to_scan(run)
    run.progress.note(runtime.description)
    run.announce_replacement()
    scorer = task_of(samples).scorer()
    for name in ONLY_FOR_SCAN:
        if vars(run.model)[name] is not None and name not in scorer.own_options:
            raise InputError(
                f"--{name.replace('_', '-')} is not for a set of {samples.annotation_type.plural}. "
                "Leave it out, or choose another --task."
            )
    scorer.check(samples, run)
    return samples


@pillow_settings()
@explain_device_errors()
def prepare_scan(samples: Samples, run: Run) -> Scorer:
    """All that does not depend on decisions. `ilfb review` keeps it between rescores."""
    task = task_of(samples)
    return task.scorer().prepare(task, samples, run)


@pillow_settings()
@explain_device_errors()
def finish_scan(
    scorer: Scorer, run: Run, given: Sequence[Path] | None, last: LastScan | None = None
) -> Result:
    """Score the set with the decisions so far, and write the report's files.

    `last` is told of the result. Without it, this is a rescore of the folder's report.
    """
    data, index, out = scorer.data, scorer.data.index, run.out
    task = task_of(index.samples)
    rows = Rows.of_samples(index.samples, index.hashes, task)
    earlier = stored_report(out)
    decided = carry_decisions(rows, index.images is not None, earlier, run, given)
    decisions = decided.matched.decisions
    # Scores without the decisions hold again if those are withdrawn. A network would take too long.
    before = None
    if decisions and data.pixels is None:
        before = examine(data, scorer.score({}), {})
    examined = examine(data, scorer.score(decisions), decisions)
    scores = examined.scores
    issues = find_issues(task.issue_kinds, ScanData(index, scores, decisions))
    table = build_table(task, index, scores, issues, actions_of(decisions))
    report = _report(task, table, scorer, examined, decided.history)
    if before:
        found = find_issues(task.issue_kinds, ScanData(index, before.scores))
        unaided = build_table(task, index, before.scores, found, {}).select(SCORE_COLUMNS)
        report = report.with_columns({"before_decisions": unaided.to_struct_array()})
        whole = {"reliability": before.scores.reliability, **as_header(before.issues)}
        report = replace(report, source=report.source | {"before_decisions": whole})
    report = with_changes(report, earlier, decided.pairs, is_rescore=last is None)
    if index.images:
        neighbours = _neighbours(scorer, scores, (before or examined).scores)
        report = report.with_columns({"neighbours": neighbours})
    report = with_final_labels(report, decisions)
    summary = summarise(report, index, scores)
    summary["warnings"] += data.all_warnings + decided.matched.warnings
    summary["embedded"] = executor.total(data.extractor.embedded if data.extractor else 0)
    if executor.is_driver():
        by_kind = {
            name: {r: float(f.score) for r, f in own.items()} for name, own in issues.items()
        }
        is_stored = last is None and has_features(out, report)
        features = None if is_stored else data.feature_file
        outputs = ScanOutputs(
            index.samples, index.images, decided, report, summary, by_kind, scorer.files, features
        )
        outputs.write(run, given)
        # If the GPU or the text model was out of reach, the next scan may do better.
        fell_back = data.runtime.warning or (data.text_embedder and data.text_embedder.warnings)
        if last and not fell_back:
            last.remember(outputs)
        clear_checkpoints(out)
    return Result(out, summary, report.table)


def _neighbours(
    scorer: Scorer, scores: SampleScores, unaided: SampleScores
) -> list[list[str | None] | None]:
    """For each off-topic row, the hashes of the images that are most like it."""
    index, off_topic = scorer.data.index, np.flatnonzero(scores.outlier | unaided.outlier)
    off_topic = off_topic[np.argsort(scores.inlier_prob[off_topic], kind="stable")][:_MAX_OFF_TOPIC]
    rows, hashes = index.readable.rows, index.hashes
    found = zip(rows[off_topic].tolist(), scorer.neighbours(off_topic, _NEIGHBOURS), strict=True)
    column = {row: [hashes[rows[at]] for at in near] for row, near in found}
    return [column.get(row) for row in range(len(hashes))]


def _report(
    task: Task, table: pa.Table, scorer: Scorer, examined: Examined, history: History
) -> Report:
    run, data, index, scores = scorer.run, scorer.data, scorer.data.index, examined.scores
    settings = data.record(run) | scorer.settings()
    settings |= {"threshold": scores.threshold, "method_version": METHOD_VERSIONS[task.command]}
    if not (data.text_embedder and data.text_embedder.was_used):
        settings["text_model"] = None
    if not index.images:
        settings["features_only"] = True
    source = {
        "stamp": file_stamp(run.source.data),
        "places": places_from(run.out, settings),
        "history": asdict(history),
        "own_ids": True,
        "tested_splits": examined.tested_splits,
        "similar": data.whole_features is not None,
        "first_labels": scores.first_labels,
        "named_classes": [*index.samples.named_classes],
        "captions": scores.caption_prob is not None,
        "features": data.feature_file and data.feature_file.key,
        "annotations": annotations_hash(index.samples, index.hashes if index.images else None),
    }
    report = Report(
        table, task, settings, scores.reliability, run.options(), scores.noise_range, source
    )
    return replace(report, set_issues=examined.issues)
