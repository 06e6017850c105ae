"""The formats, and the choice of one for an export."""

from cleanlab_lite.annotations import Box, Tags, Votes
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats import folder, webdataset
from cleanlab_lite.formats.detection.coco import reader as coco
from cleanlab_lite.formats.detection.table import reader as box_table
from cleanlab_lite.formats.detection.voc import reader as voc
from cleanlab_lite.formats.detection.yolo import reader as yolo
from cleanlab_lite.formats.format import Writer
from cleanlab_lite.formats.masks import panoptic
from cleanlab_lite.formats.masks import reader as masks
from cleanlab_lite.formats.table import saved_dataset, without_images
from cleanlab_lite.formats.table import sources as tables
from cleanlab_lite.samples import Samples

FORMATS = [
    coco.FORMAT,
    yolo.FORMAT,
    voc.FORMAT,
    yolo.BESIDE_VOC,
    box_table.FORMAT,
    panoptic.FORMAT,
    tables.CSV,
    saved_dataset.FORMAT,
    webdataset.FORMAT,
    masks.FORMAT,
    tables.METADATA,
    tables.PARQUET,
    tables.KAGGLE,
    folder.FORMAT,
]
"""The first that recognises a source reads it."""


def holds_unlabeled(name: str) -> bool:
    """Only the source's own layout has a place for an image that has no label."""
    return name == "source"


def default_holds_unlabeled(samples: Samples, has_images: bool) -> bool:
    """For the format of an export to a folder, with no options."""
    try:
        return holds_unlabeled(choose_writer(None, samples, has_images)[0])
    except InputError:
        return False


def choose_writer(
    wanted: str | None, samples: Samples, has_images: bool = True, resplits: bool = False
) -> tuple[str, Writer]:
    """The name and the writer of the format that is `wanted`, or of the default for this set.

    If it `resplits`, a table is written anew, since its files and columns stand for the old splits.
    """
    by_name, annotation = {each.name: each for each in FORMATS}, samples.annotation_type
    own = by_name[samples.format]
    rewrite = (own.resplit if resplits else own.rewrite) if samples.layout else None
    if not has_images:
        return without_images.choose_writer(wanted, samples, resplits)
    if resplits and not rewrite and wanted in (None, "source"):
        wanted = _nearest_format(wanted, samples)
    if wanted is None:
        keeps_layout = annotation is Tags or not (own.suffix or annotation is Votes)
        wanted = "source" if rewrite and keeps_layout else "folder"
    is_own = wanted == own.name or samples.is_one_table(wanted)
    if wanted == "source" or (is_own and annotation is Box and rewrite):
        if not rewrite:
            how = " with new splits" if resplits else ""
            raise InputError(
                f"This kind of source cannot be written again{how}. Choose another --format."
            )
        return "source", rewrite
    writers = {f.name: f.write for f in FORMATS if f.write and issubclass(annotation, f.holds)}
    if wanted not in writers:
        choices = ["source", *writers] if rewrite else [*writers]
        raise InputError(
            f"The format {wanted} cannot hold this set's {annotation.plural}. Export to a folder, "
            f"with one of these as --format: {', '.join(choices)}."
        )
    return wanted, writers[wanted]


def _nearest_format(wanted: str | None, samples: Samples) -> str | None:
    """What a table with new splits is written as, for the `wanted` None or "source"."""
    if samples.annotation_type is Box:
        return wanted or "coco"
    if wanted is None:
        return None
    suffixes = {path.suffix.lower() for path in samples.tables}
    return "csv" if suffixes == {".csv"} else "parquet" if suffixes == {".parquet"} else wanted
