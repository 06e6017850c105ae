"""ilfb predict: label images with a trained model."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from cleanlab_lite import executor
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.predictions import claim_predictions, write_predictions
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.decode import pillow_settings
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import ModelConfig, Source
from cleanlab_lite.splits import NO_SPLITS
from cleanlab_lite.storage import ensure_writable
from cleanlab_lite.vision.classifier import load_classifier
from cleanlab_lite.vision.inference import Inference
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors


@pillow_settings()
@explain_device_errors()
def run_predict(
    model: Path, source: Source, out: Path, config: ModelConfig, progress: Progress
) -> dict[str, Any]:
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"-o names a file that ends in .csv or .parquet, and {out} is not one.")
    classifier = load_classifier(model)
    source = replace(source, split_column=source.split_column or NO_SPLITS)
    samples = read_samples(source, out, progress, labels=False)
    claim_predictions(out)
    runtime = choose_runtime(config)
    progress.note(runtime.description)
    ensure_writable(out.parent)

    images = WholeImages(samples, progress, PixelUse(classifier.image_size))
    images.require_mostly_readable()
    tried = images.readable_rows()
    found = Inference(classifier, runtime, progress, config.batch_size).predict(images, tried)
    images.decoded()
    answers = dict(zip(tried.tolist(), found, strict=True))
    lines: list[tuple[Any, ...]] = []
    for row, name in enumerate(samples.ids):
        if fault := images.fault(row):
            lines.append((name, fault.status, None, None, None))
        else:
            lines.append((name, "ok", *answers[row]))
    if executor.is_driver():
        write_predictions(out, lines, classifier.annotation)
    status = Counter(line[1] for line in lines)
    classes = Counter(name for line in lines for name in classifier.annotation.names_in(line[2]))
    return {
        "samples": len(lines),
        "predicted": status["ok"],
        "unknown": sum(bool(line[4]) for line in lines) if classifier.centres else None,
        "unreadable": status["unreadable"],
        "missing": status["missing"],
        "ignored": samples.ignored.total(),
        "classes": dict(classes.most_common()),
        "file": str(out),
        "warnings": [*samples.warnings, *images.warnings(), *filter(None, [runtime.warning])],
    }
