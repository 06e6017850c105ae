"""ilfb predict: label images with a trained model."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite import ranks
from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.data.tables import write_csv
from cleanlab_lite.data.tags import names_in, tags_of
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import ModelConfig, Source
from cleanlab_lite.storage import ensure_writable, replacing
from cleanlab_lite.vision.classifier import load_classifier
from cleanlab_lite.vision.predictions import predict
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "status": pa.string(),
        "predicted_label": pa.string(),
        "predicted_prob": pa.float64(),
    }
)


@pillow_settings()
@explain_device_errors()
def run_predict(
    model: Path, source: Source, out: Path, config: ModelConfig, progress: Progress
) -> dict[str, Any]:
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"-o names a file that ends in .csv or .parquet, and {out} is not one.")
    classifier = load_classifier(model)
    samples = read_samples(source, out, progress, labels=False)
    _refuse_to_overwrite_data(out)
    runtime = choose_runtime(config)
    progress.note(runtime.description)
    ensure_writable(out.parent)

    images = Images(samples, progress)
    images.require_mostly_readable()
    tried = images.readable_rows()
    best, prob = predict(classifier, images, tried, runtime, progress, config.batch_size)
    images.require_mostly_readable()
    answers = dict(zip(tried.tolist(), zip(best, prob.tolist(), strict=True), strict=True))
    lines = [
        (name, fault.status, None, None)
        if (fault := images.fault(row))
        else (name, "ok", *answers[row])
        for row, name in enumerate(samples.ids)
    ]
    if ranks.rank() == 0:
        _write(out, lines, classifier.multi_label)
    status = Counter(line[1] for line in lines)
    return {
        "samples": len(lines),
        "predicted": status["ok"],
        "unreadable": status["unreadable"],
        "missing": status["missing"],
        "ignored": samples.ignored.total(),
        "classes": dict(
            Counter(
                n for line in lines for n in names_in(line[2], classifier.multi_label)
            ).most_common()
        ),
        "file": str(out),
        "warnings": [*samples.warnings, *filter(None, [runtime.warning])],
    }


def _write(out: Path, lines: Sequence[Sequence[Any]], multi_label: bool) -> None:
    """Tags are JSON text in `predicted_label`. Parquet also has them as a column of lists."""
    with replacing(out) as path:
        if out.suffix.lower() == ".csv":
            write_csv(path, _SCHEMA.names, lines)
        else:
            table = pa.table([*zip(*lines, strict=True)], schema=_SCHEMA)
            if multi_label:
                lists = pa.array(
                    [each[2] and tags_of(each[2]) for each in lines], pa.list_(pa.string())
                )
                table = table.append_column("predicted_labels", lists)
            with path.open("wb") as file:
                pq.write_table(table, file)


def _refuse_to_overwrite_data(out: Path) -> None:
    """Only earlier predictions are replaced: a table of any other kind may be the user's data."""
    if not out.exists() or not out.stat().st_size:
        return
    with out.open("rb") as file:
        try:
            if out.suffix.lower() == ".csv":
                names = file.readline(200).decode().strip().split(",")
            else:
                names = pq.read_schema(file).names
        except ValueError:
            names = []
    if names not in (_SCHEMA.names, [*_SCHEMA.names, "predicted_labels"]):
        raise InputError(f"{out} exists, and holds no predictions of ilfb. Choose another -o.")
