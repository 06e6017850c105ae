"""ilfb train: refit on the cleaned set, and show whether that helped."""

import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Floats
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.manifest import Needs
from cleanlab_lite.data.read import read_samples
from cleanlab_lite.data.samples import held_out
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.cleaning import Plan, plan_cleaning
from cleanlab_lite.report.comparison import compare
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.report.summary import versions
from cleanlab_lite.report.table import build_table
from cleanlab_lite.selection.labels import Labels, class_names
from cleanlab_lite.selection.verdict import Verdict
from cleanlab_lite.settings import Cleaning, Evaluation, Network, Selection, Source
from cleanlab_lite.storage import SUMMARY, claim_output, staged, write_json
from cleanlab_lite.vision import ranks
from cleanlab_lite.vision.backbone import MODEL_FORMAT_VERSION
from cleanlab_lite.vision.checkpoints import clear_checkpoints
from cleanlab_lite.vision.runtime import enough_memory
from cleanlab_lite.workflows import fitting
from cleanlab_lite.workflows.exam import Exam, open_exam
from cleanlab_lite.workflows.judge import judge_labels, require_classes
from cleanlab_lite.workflows.look import Look, look_at_images, open_network
from cleanlab_lite.workflows.reopen import Opened, reopen
from cleanlab_lite.workflows.result import Result
from cleanlab_lite.workflows.tuning import prepare_tuning


@enough_memory()
def run_train(
    source: Source,
    out: Path,
    network: Network,
    selection: Selection,
    report_path: Path | None,
    cleaning: Cleaning,
    evaluation: Evaluation,
    progress: Progress,
) -> Result:
    started = time.monotonic()
    now = _open(source, out, report_path, selection, evaluation, progress)
    images, report, warnings = now.images, now.report, now.warnings
    samples, classes = images.samples, {label for label in images.samples.labels if label}
    decisions, unmatched = now.decisions(cleaning.decisions)
    embedder = open_network(network, progress)
    claim_output(out, for_model=True)
    exam = evaluation.source and open_exam(evaluation.source, source, classes, out, progress)
    look = look_at_images(images, embedder, network, selection.seed)

    selects = report is None and cleaning.on_suspect != "keep"
    in_rounds = selects and look.tune == "full" and selection.method == "ilfb"
    verdict = Verdict.trusting(len(look.survey.cohort))
    if selects and not in_rounds:
        verdict = judge_labels(look, network, selection, out, progress, briefly=True)
    report = report or Report(build_table(look.survey, verdict, labelled=True), "scan", {})
    plan = plan_cleaning(report, decisions, cleaning.on_suspect, cleaning.threshold)
    exam = exam or Exam.of(images, held_out(samples.splits) & (plan.weights > 0), plan.labels)
    given, labels, weights = _training_rows(look, plan, list(decisions))

    def fit(name: str, labels: Labels, weights: Floats, in_loop: bool) -> fitting.Fit:
        if look.tune == "head":
            return fitting.fit_head(look, labels, weights)
        job = (name, labels.fitted.tolist(), weights.tolist(), asdict(selection), in_loop)
        tuning = prepare_tuning(look, network, given, selection.seed, out, *job)
        if not in_loop:
            return fitting.fit_network(tuning, name, labels, weights)
        if in_rounds:
            return fitting.fit_in_rounds(tuning, labels, selection)
        return fitting.fit_with_epoch_weights(tuning, labels, weights)

    model = fit("the model", labels, weights, selects)
    scores: dict[str, Any] = {}
    if len(exam.rows):
        right = exam.mark(model.answers(exam, look), labels.names)
        scores = {"evaluated": len(right), "accuracy": float(right.mean())}
        if evaluation.compare:
            baseline = fit("the baseline", given, given.as_given().weights, False)
            scores |= compare(
                exam.labels, right, exam.mark(baseline.answers(exam, look), given.names)
            )

    table = _what_was_used(look, plan, model.weights)
    cohort = look.survey.cohort
    warnings += [*unmatched, *samples.warnings, *look.warnings, *verdict.warnings]
    if evaluation.compare and not scores:
        warnings.append("Nothing was compared, since no held-out image with a label can be read.")
    warnings += exam.warnings(labels.names, images.digests(cohort.rows[model.weights > 0]))
    summary = {
        "format_version": MODEL_FORMAT_VERSION,
        "command": "train",
        **_counts(images, given, labels, model),
        **scores,
        "noise_rate": verdict.noise_rate if verdict.rounds else None,
        "rounds": [asdict(record) for record in verdict.rounds + model.rounds],
        "warnings": warnings,
        "settings": source.record()
        | look.record(network)
        | asdict(selection)
        | {"on_suspect": cleaning.on_suspect, "report": report_path and str(report_path)},
        "versions": versions(),
        "seconds": round(time.monotonic() - started, 2),
    }
    if ranks.rank() == 0:
        with staged(out) as stage:
            model.classifier.save(stage)
            write_json(stage / SUMMARY, summary)
        clear_checkpoints(out)
    return Result(out, summary, table)


def _open(
    source: Source,
    out: Path,
    report_path: Path | None,
    selection: Selection,
    evaluation: Evaluation,
    progress: Progress,
) -> Opened:
    if report_path is None:
        now = Opened(Images(read_samples(source, Needs(), out), progress))
    else:
        if selection.keep is not None or selection.rounds is not None:
            raise InputError(
                "With --report, train selects no further. Leave out --keep and --rounds."
            )
        stored = load_report(report_path)
        if stored.command != "scan":
            raise InputError(f"{report_path} is a report of ilfb gan. Give one of ilfb scan.")
        now = reopen(stored, source, out, progress)
    samples = now.images.samples
    is_held_out = held_out(samples.splits)
    if is_held_out.all():
        raise InputError(f"{source.data} has only validation and test rows, and none to train on.")
    require_classes(samples.labels, samples.splits)
    has_exam = any(label for label, held in zip(samples.labels, is_held_out, strict=True) if held)
    if evaluation.compare and not evaluation.eval and not has_exam:
        raise InputError("--compare needs images to test on: give --eval, or a test split.")
    return now


def _training_rows(look: Look, plan: Plan, decided: list[int]) -> tuple[Labels, Labels, Floats]:
    """The cohort's labels as given and as cleaned, with the cleaned rows' weights."""
    survey, rows = look.survey, look.survey.cohort.rows
    training, one_fold = ~held_out(survey.splits), survey.cohort.folds(1)
    cleaned, weights = [plan.labels[row] for row in rows], plan.weights[rows] * training
    if len(class_names(cleaned, weights > 0)) < 2:
        raise InputError(
            "Cleaning leaves fewer than two classes to train on. Check the decisions and "
            "--threshold. If the model has learnt nothing, all labels are in doubt: give more "
            "--epochs, or use --on-suspect keep."
        )
    names = sorted({*class_names(survey.labels, training), *class_names(cleaned, training)})
    labels = Labels.of(cleaned, names, weights > 0, one_fold)
    given = Labels.of(survey.labels, names, training, one_fold)
    return given, replace(labels, confirmed=np.isin(rows, decided)), weights * labels.training


def _counts(images: Images, given: Labels, labels: Labels, model: fitting.Fit) -> dict[str, Any]:
    faults = Counter(f.status for row in range(len(images.samples)) if (f := images.fault(row)))
    used = model.weights > 0
    sizes = np.bincount(labels.given[used], minlength=len(labels.names))
    return {
        "samples": len(images.samples),
        "trained_on": int(used.sum()),
        "relabelled": int(np.sum(used & (labels.given != given.given))),
        "dropped": int(np.sum(given.training & ~used)) - model.held_back,
        "held_back": model.held_back,
        "unreadable": faults["unreadable"],
        "missing": faults["missing"],
        "ignored": images.samples.ignored.total(),
        "classes": dict(zip(labels.names, sizes.tolist(), strict=True)),
    }


def _what_was_used(look: Look, plan: Plan, weights: Floats) -> pa.Table:
    samples, weight = look.survey.samples, np.zeros(len(plan.labels))
    weight[look.survey.cohort.rows] = weights
    trained_as = [label if used else None for label, used in zip(plan.labels, weight, strict=True)]
    texts = {"id": samples.ids, "label": samples.labels, "split": samples.splits}
    columns = {
        name: pa.array(v, pa.string()) for name, v in (texts | {"trained_as": trained_as}).items()
    }
    return pa.table(columns | {"weight": weight})
