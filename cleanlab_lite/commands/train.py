"""ilfb train: refit on the cleaned set, and show whether that helped."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.cleaning.classes import announce
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.commands.result import Result
from cleanlab_lite.decisions.decision import actions_of
from cleanlab_lite.decisions.reopen import ReopenedData, reopen
from cleanlab_lite.decisions.sources import check_files
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.exporting.changes import list_changes
from cleanlab_lite.formats.reading import read_to_scan
from cleanlab_lite.images.decode import pillow_settings
from cleanlab_lite.redaction import without_folders
from cleanlab_lite.report.issues import ScanData, find_issues
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.set_issues import as_records
from cleanlab_lite.report.summary import versions
from cleanlab_lite.report.table import build_table
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.prepare.data import load_extractor, resolve_model
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.set_issues.examine import Examined, examine
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import CleaningConfig, EvalConfig
from cleanlab_lite.splits import NO_SPLITS, held_out
from cleanlab_lite.storage import CHANGES, MODEL_FILES, SUMMARY, claim_output, staged, write_json
from cleanlab_lite.tasks import check_issue_names, open_report, stored_report, task_of
from cleanlab_lite.training.evaluation import EvalSet, read_eval_set
from cleanlab_lite.training.fitting import Fitter
from cleanlab_lite.training.leaks import drop_leaks, find_leaks
from cleanlab_lite.training.metrics import compare, is_right, measure
from cleanlab_lite.training.model_folder import data_identity, ignored_decisions, refuse_other_data
from cleanlab_lite.training.rows import count_rows, training_rows, usage_table
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors
from cleanlab_lite.vision.training.checkpoints import clear_checkpoints

_SUMMARY_FORMAT_VERSION = 1


@pillow_settings()
@explain_device_errors()
def run_train(
    run: Run, report_path: Path | None, cleaning: CleaningConfig, evaluation: EvalConfig
) -> Result:
    check_issue_names(cleaning)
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
    task, extractor = task_of(samples), load_extractor(run.model, run.progress)
    claim_output(run.out, MODEL_FILES)
    refuse_other_data(run, images.hashes)
    source = evaluation.source
    eval_set = read_eval_set(source, task_of, samples, run) if source else None
    task.scorer().check_model(resolve_model(run.model, extractor.backbone), images.samples)
    data = task.scorer().prepare_images(images, extractor, run)
    scorer = task.scorer()(data, replace(run, caps_epochs=True))
    # Without a report, the labels are scored here. ILFB on a whole network does so as it trains.
    selects = opened.report is None and cleaning.on_suspect != "keep"
    is_scored = selects and not (data.pixels is not None and run.selection.method == "ilfb")
    scores, report = _score(scorer, opened, is_scored)
    plan = CleaningPlan(report, decisions, cleaning, images.areas, run.selection.threshold)
    plan.apply_rules()
    leaks = find_leaks(report, data, eval_set, run)
    if "leak" not in cleaning.kinds_to_keep:
        drop_leaks(plan, leaks, run)
    announce(plan, run.progress)
    given, labels, weights = training_rows(data.index, plan, list(decisions))

    fitter, rows = Fitter(scorer, given), data.index.readable.rows
    fit = fitter.fit("the model", labels, weights, selects)
    if selects and not is_scored:
        for row in rows[(weights > 0) & (fit.weights == 0)].tolist():
            plan.drop(row, "suspect")
    classifier = replace(fit.classifier, centres=fit.centres(scorer, labels))
    test_rows = held_out(samples.splits) & (plan.weights > 0)
    eval_set = eval_set or EvalSet.of(images, test_rows, plan.labels)
    metrics: dict[str, Any] = {}
    if len(eval_set.rows):
        predicted, unleaked = fit.predict(eval_set, extractor), ~leaks.tested[eval_set.rows]
        metrics = measure(eval_set, predicted, unleaked, classifier.annotation)
        if evaluation.compare and unleaked.any():
            # Leaks that only the baseline saw would favour it on similar unleaked rows too.
            raw = given.excluding(((leaks.within | leaks.into_eval) & (plan.weights == 0))[rows])
            baseline = fitter.fit("the baseline", raw, raw.as_given().weights)
            both = predicted, baseline.predict(eval_set, extractor)
            right, baseline_right = (is_right(eval_set, each)[unleaked] for each in both)
            metrics |= compare([*compress(eval_set.labels, unleaked)], right, baseline_right)

    warnings = [*opened.warnings, *samples.warnings, *data.all_warnings, *scores.warnings]
    warnings += [*plan.warnings, *scorer.training_warnings]
    if not report.class_sizes:
        warnings.append(
            "The data has no labels, so the model learnt from the sure suggestions and from any "
            "decisions. Measure it on images that a person has labelled, with --eval."
        )
    if evaluation.compare and "gain" not in metrics:
        cause = "is missing from training" if metrics else "can be read"
        warnings.append(f"Nothing was compared, since no held-out image with a label {cause}.")
    trained_on = images.digests(rows[fit.weights > 0])
    warnings += eval_set.warnings(fit.classifier.classes, trained_on)
    settings = data.record(run) | {"on_suspect": cleaning.on_suspect}
    summary = {
        "format_version": _SUMMARY_FORMAT_VERSION,
        "command": "train",
        "task": task.name,
        **count_rows(images, given, labels, fit),
        "leaked": sum(split["leaked"] for split in leaks.splits),
        "held_out": leaks.splits,
        "set_issues": as_records(report.set_issues),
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
    if executor.is_driver():
        with staged(run.out) as stage:
            classifier.save(stage)
            list_changes(plan, stage / CHANGES)
            write_json(stage / SUMMARY, summary)
        clear_checkpoints(run.out)
    return Result(run.out, summary, usage_table(data.index, plan, fit.weights))


def _score(scorer: Scorer, opened: ReopenedData, is_scored: bool) -> tuple[SampleScores, Report]:
    """The scores of this run, and the report to clean by, which holds them if none is given."""
    data, decisions = scorer.data, opened.decisions
    found = Examined(SampleScores.all_inliers(len(data.index.readable)), [], [])
    if opened.report:
        return found.scores, opened.report
    if is_scored:
        found = executor.agree(examine(data, executor.agree(scorer.score(decisions)), decisions))
    task, scores = task_of(data.index.samples), found.scores
    issues = find_issues(task.issue_kinds, ScanData(data.index, scores))
    table = build_table(task, data.index, scores, issues, actions_of(decisions))
    report = Report(table, task, data.record(scorer.run), scores.reliability)
    source = {"tested_splits": found.tested_splits, "first_labels": scores.first_labels}
    return scores, replace(report, source=source, set_issues=found.issues)


def _open(
    run: Run, report_path: Path | None, given: Sequence[Path] | None, evaluation: EvalConfig
) -> ReopenedData:
    source, out, selection, progress = run.source, run.out, run.selection, run.progress
    if report_path is None:
        samples = read_to_scan(run)
        task = task_of(samples)
        images = task.open_images(samples, progress)
        matched = DecisionStore(None, Rows.of_samples(samples, images.hashes, task)).read(given)
        ignored = list(ignored_decisions(run, stored_report))
        for warning in ignored:
            progress.warn(warning)
        now = ReopenedData(images, None, matched.decisions, matched.warnings + ignored)
    else:
        if selection.keep is not None or selection.rounds is not None:
            raise InputError(
                "With --report, train selects no further. Leave out --keep and --rounds."
            )
        stored = open_report(report_path)
        if not stored.task.is_labelled:
            raise InputError(f"{report_path} is a report of ilfb filter. Give one of ilfb scan.")
        now = reopen(stored, report_path, source, given, out, progress)
    samples = now.images.samples
    is_held_out = held_out(samples.splits)
    labelled = np.array([label is not None for label in samples.labels])
    if labelled.any() and is_held_out[labelled].all():
        raise _nothing_to_train_on(samples, source.data)
    task_of(samples).scorer().check_training(samples, run)
    if evaluation.compare and not labelled.any():
        raise InputError("The data has no labels as given to compare with. Leave out --compare.")
    if evaluation.compare and not evaluation.eval and not is_held_out[labelled].any():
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
