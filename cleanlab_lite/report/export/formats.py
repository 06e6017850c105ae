"""Choose an export's format, and the writer for it."""

from pathlib import Path

from cleanlab_lite.data.archives import TAR_SUFFIXES
from cleanlab_lite.data.boxes.annotations import DetectionLayout
from cleanlab_lite.data.boxes.crops import Boxes
from cleanlab_lite.data.layout import FolderLayout, ShardLayout, TableLayout
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.cleaning.plan import CleaningPlan
from cleanlab_lite.report.export.boxes import CleanedBoxes
from cleanlab_lite.report.export.convert_boxes import convert
from cleanlab_lite.report.export.destination import Destination
from cleanlab_lite.report.export.items import CleanedSet
from cleanlab_lite.report.export.shards import rewrite_shards, write_shards
from cleanlab_lite.report.export.source.detection import rewrite_detection
from cleanlab_lite.report.export.source.image_folder import write_image_folder
from cleanlab_lite.report.export.source.manifest import write_manifests
from cleanlab_lite.report.export.writers import write_folders, write_manifest, write_parquet
from cleanlab_lite.settings import ExportConfig, ExportFormat, address_of

_BOX_FORMATS = ("coco", "yolo", "voc")
_BY_SUFFIX: dict[str, ExportFormat]
_BY_SUFFIX = {".parquet": "parquet", ".csv": "csv", ".json": "label-studio"}


def destination(config: ExportConfig, data: Path) -> Destination:
    """DEST is one file if it has the format's suffix, and a folder otherwise."""
    suffix = config.dest.suffix.lower()
    if address_of(config.dest) or config.dest.name.lower().endswith((".zip", *TAR_SUFFIXES)):
        raise InputError(
            f"Export cannot write {config.dest}. Give a local folder, then pack or upload that."
        )
    if config.format == "source" and not data.is_dir() and suffix and suffix == data.suffix.lower():
        return Destination(config.dest, one_file=True)
    if config.format and _BY_SUFFIX.get(suffix) not in (None, config.format):
        raise InputError(
            f"{config.dest} is not a name for --format {config.format}. Change one of them."
        )
    return Destination(config.dest, one_file=suffix in _BY_SUFFIX)


def choose_format(config: ExportConfig, samples: Samples) -> ExportFormat:
    layout = samples.layout
    if config.format == "source" and samples.votes:
        raise InputError(
            "The source has votes, and no place for the best label. Use --format csv or parquet."
        )
    if config.format == "source" and layout is None:
        raise InputError("This kind of source cannot be written again. Choose another --format.")
    of_images = layout.is_image_folder if isinstance(layout, TableLayout) else layout is not None
    implied = _BY_SUFFIX.get(config.dest.suffix.lower())
    form = config.format or implied or ("source" if of_images or samples.multi_label else "folder")
    if isinstance(layout, DetectionLayout):
        if form not in ("source", "label-studio", *_BOX_FORMATS):
            raise InputError(
                "A detection set is written to a folder, as source, coco, yolo or voc."
            )
        return "source" if form == layout.format else form
    if form in _BOX_FORMATS:
        raise InputError(f"--format {form} is for detection sets, and this set has no boxes.")
    return form


def write(
    form: ExportFormat, cleaned: CleanedSet, plan: CleaningPlan, dest: Destination, stage: Path
) -> None:
    layout, name = cleaned.images.samples.layout, dest.path.name if dest.one_file else None
    if isinstance(cleaned.images, Boxes):
        boxes = CleanedBoxes(cleaned.images, plan, cleaned.progress, cleaned.warnings)
        if form == "source":
            rewrite_detection(boxes, stage)
        else:
            convert(boxes, form, stage)
    elif form == "parquet":
        write_parquet(cleaned, stage / (name or "data"), by_split=not name)
    elif form == "csv":
        write_manifest(cleaned, stage / (name or "data.csv"), dest.home)
    elif form == "source" and isinstance(layout, FolderLayout):
        write_image_folder(cleaned, layout, stage)
    elif form == "source" and isinstance(layout, TableLayout):
        write_manifests(cleaned, layout, stage, dest.home, name)
    elif form == "source" and isinstance(layout, ShardLayout):
        rewrite_shards(cleaned, layout, stage)
    elif form == "webdataset":
        write_shards(cleaned, stage)
    else:
        write_folders(cleaned, stage)
