"""ilfb train: refit on the cleaned set, and show whether that helped."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.data.boxes.crops import open_images
from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.data.redaction import without_folders
from cleanlab_lite.data.samples import NO_SPLITS, Samples, held_out
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.issues import ScanData, find_issues
from cleanlab_lite.pipeline import fitting
from cleanlab_lite.pipeline.classes import require_labels
from cleanlab_lite.pipeline.cleaning import announce, areas_of
from cleanlab_lite.pipeline.evaluation import EvalSet, read_eval_set
from cleanlab_lite.pipeline.label_scoring import make_scorer
from cleanlab_lite.pipeline.leaks import drop_leaks
from cleanlab_lite.pipeline.model_folder import (
    data_identity,
    ignored_decisions,
    refuse_other_data,
)
from cleanlab_lite.pipeline.prepare import load_extractor, prepare_images
from cleanlab_lite.pipeline.prepared import FineTuneData
from cleanlab_lite.pipeline.reopen import ReopenedData, reopen
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.pipeline.training_rows import count_rows, training_rows, usage_table
from cleanlab_lite.report.cleaning.plan import Overrides
from cleanlab_lite.report.cleaning.rules import plan_cleaning
from cleanlab_lite.report.comparison import compare
from cleanlab_lite.report.decisions.rows import Rows
from cleanlab_lite.report.decisions.sources import check_files
from cleanlab_lite.report.decisions.store import DecisionStore
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.report.summary import versions
from cleanlab_lite.report.table import build_table
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import CleaningConfig, EvalConfig
from cleanlab_lite.storage import MODEL_FILES, SUMMARY, claim_output, staged, write_json
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors
from cleanlab_lite.vision.training.checkpoints import clear_checkpoints

_SUMMARY_FORMAT_VERSION = 1
_NO_DETECTOR = (
    "ilfb trains no detector. This model tells the class of a crop of one object, and cannot find "
    "objects. To train a detector, give it the set that ilfb export writes."
)


@pillow_settings()
@explain_device_errors()
def run_train(
    run: Run, report_path: Path | None, cleaning: CleaningConfig, evaluation: EvalConfig
) -> Result:
    Overrides.of(cleaning)
    check_files(cleaning.decisions, report_path)
    runtime = choose_runtime(run.model)
    opened = _open(run, report_path, cleaning.decisions, evaluation)
    run.progress.note(runtime.description)
    with run.exclusive():
        return _train(run, opened, report_path, cleaning, evaluation)


def _train(
    run: Run,
    opened: ReopenedData,
    report_path: Path | None,
    cleaning: CleaningConfig,
    evaluation: EvalConfig,
) -> Result:
    images, samples, decisions = opened.images, opened.images.samples, opened.decisions
    extractor = load_extractor(run.model, run.progress)
    claim_output(run.out, MODEL_FILES)
    refuse_other_data(run, images.hashes)
    eval_set = read_eval_set(evaluation.source, samples, run) if evaluation.source else None
    data = prepare_images(images, extractor, run)

    # Without a report, the labels are scored here. ILFB on a whole network does so as it trains.
    selects = opened.report is None and cleaning.on_suspect != "keep"
    scores = SampleScores.all_inliers(len(data.index.readable))
    if selects and not (isinstance(data, FineTuneData) and run.selection.method == "ilfb"):
        scores = make_scorer(data, run, cap_epochs=True).score(decisions)
    issues = find_issues(ScanData(data.index, scores))
    table = build_table(data.index, scores, issues, True, decisions)
    report = opened.report or Report(table, "scan", data.record(run), scores.reliability)
    plan = plan_cleaning(report, decisions, cleaning, run.selection.threshold, areas_of(images))
    leaked = np.zeros(len(samples), dtype=bool)
    if "leak" not in Overrides.of(cleaning).keep:
        leaked = drop_leaks(plan, report, data, eval_set, run)
    announce(plan, run.progress)
    given, labels, weights = training_rows(data.index, plan, list(decisions))

    fitter = fitting.Fitter(data, given, run)
    fit = fitter.fit("the model", labels, weights, selects)
    test_rows = held_out(samples.splits) & (plan.weights > 0)
    eval_set = eval_set or EvalSet.of(images, test_rows, plan.labels)
    metrics: dict[str, Any] = {}
    if len(eval_set.rows):
        correct = fit.is_correct(eval_set, extractor)
        metrics = {"evaluated": len(correct), "accuracy": float(correct.mean())}
        if evaluation.compare:
            unleaked = given.excluding(leaked[data.index.readable.rows])
            baseline = fitter.fit("the baseline", unleaked, unleaked.as_given().weights)
            metrics |= compare(eval_set.labels, correct, baseline.is_correct(eval_set, extractor))

    warnings = [
        *opened.warnings,
        *samples.warnings,
        *data.all_warnings,
        *scores.warnings,
    ]
    warnings += plan.warnings + [_NO_DETECTOR] * bool(samples.pictures)
    if evaluation.compare and not metrics:
        warnings.append("Nothing was compared, since no held-out image with a label can be read.")
    trained_on = images.digests(data.index.readable.rows[fit.weights > 0])
    warnings += eval_set.warnings(fit.classifier.classes, trained_on)
    settings = data.record(run) | {"on_suspect": cleaning.on_suspect}
    summary = {
        "format_version": _SUMMARY_FORMAT_VERSION,
        "command": "train",
        **count_rows(images, given, labels, fit),
        "leaked": int(np.sum(leaked[data.index.readable.rows] & given.training)),
        **metrics,
        "noise_rate": scores.noise_rate if scores.rounds else None,
        "reliability": report.reliability,
        **scores.details,
        "rounds": [asdict(record) for record in scores.rounds + fit.rounds],
        "warnings": [*map(report.redactor.text, warnings)],
        "settings": without_folders(settings | {"report": report_path and str(report_path)}),
        "data_identity": data_identity(run, images.hashes),
        "versions": versions(),
        "seconds": run.seconds,
    }
    if ranks.rank() == 0:
        with staged(run.out) as stage:
            fit.classifier.save(stage)
            write_json(stage / SUMMARY, summary)
        clear_checkpoints(run.out)
    return Result(run.out, summary, usage_table(data.index, plan, fit.weights))


def _open(
    run: Run, report_path: Path | None, given: Sequence[Path] | None, evaluation: EvalConfig
) -> ReopenedData:
    source, out, selection, progress = run.source, run.out, run.selection, run.progress
    if report_path is None:
        images = open_images(read_samples(source, out, progress), progress)
        matched = DecisionStore(None, Rows.of_samples(images.samples, images.hashes)).read(given)
        for warning in (ignored := list(ignored_decisions(run))):
            progress.warn(warning)
        now = ReopenedData(images, None, matched.decisions, matched.warnings + ignored)
    else:
        if selection.keep is not None or selection.rounds is not None:
            raise InputError(
                "With --report, train selects no further. Leave out --keep and --rounds."
            )
        stored = load_report(report_path)
        if stored.command != "scan":
            raise InputError(f"{report_path} is a report of ilfb filter. Give one of ilfb scan.")
        now = reopen(stored, report_path, source, given, out, progress)
    samples = now.images.samples
    is_held_out = held_out(samples.splits)
    labelled = np.array([label is not None for label in samples.labels])
    if labelled.any() and is_held_out[labelled].all():
        raise _nothing_to_train_on(samples, source.data)
    require_labels(samples)
    has_eval_rows = any(
        label for label, held in zip(samples.labels, is_held_out, strict=True) if held
    )
    if evaluation.compare and not evaluation.eval and not has_eval_rows:
        raise InputError("--compare needs images to test on: give --eval, or a test split.")
    return now


def _nothing_to_train_on(samples: Samples, data: Path) -> InputError:
    splits = listing(sorted(set(filter(None, samples.splits))))
    if samples.is_one_split:
        return InputError(
            f"{data} is the held-out split '{splits}', by its name or its folder's. Train on the "
            f"training split, and give this one as --eval. If it is training data, give "
            f"--split-column {NO_SPLITS}."
        )
    return InputError(
        f"{data} has no training split with labels. Its splits are: {splits}. Name the training "
        f"split `train`. If these are no splits, give --split-column {NO_SPLITS}."
    )
