"""Prepare a set of masks for fitting: read each mask as classes, and find those that are broken."""

from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.masks.class_list import read_class_list
from cleanlab_lite.formats.masks.layout import MaskLayout
from cleanlab_lite.images import memmap
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.prepare.data import PreparedData, prepare_images
from cleanlab_lite.tasks.masks.legend import IGNORED, UNKNOWN, Legend, infer_legend, of_segments
from cleanlab_lite.tasks.masks.pairs import Pairs
from cleanlab_lite.tasks.masks.values import SIDE, MaskFacts, turn_of, turned
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.tokens import PatchTokens

IMAGE_SIZE = 336
"""For the patches. On the streets, 224 px has an AP lower by 0.05, and 448 px takes twice as long
and gains nothing."""


@dataclass(frozen=True, kw_only=True)
class MaskData(PreparedData):
    """`features` are those of the whole images. Each field follows the readable rows."""

    pairs: Pairs
    legend: Legend
    tokens: PatchTokens
    masks: Ints
    """(n, SIDE, SIDE), with class numbers. A mask that cannot be laid on its image is IGNORED."""
    present: list[list[int]]
    """The classes of each mask."""
    broken: dict[int, str]
    is_blank: Mask
    """Whether a mask is all of the first class, which is usually the background."""


def for_whole_images(run: Run) -> Run:
    """--image-size is that of the patches, and --class-names is read as a list of classes."""
    return replace(run, model=replace(run.model, image_size=None, class_names=None))


def prepare_masks(pairs: Pairs, extractor: FeatureExtractor, run: Run) -> MaskData:
    decoded = pairs.decode_masks()
    legend, warnings = _legend(pairs, decoded.facts, run)
    whole = prepare_images(pairs.whole, extractor, for_whole_images(run))
    rows, size = whole.index.readable.rows, run.model.image_size or _default_size(extractor)
    masks = memmap.zeros(len(rows), SIDE * SIDE // 2).view(np.int16).reshape(-1, SIDE, SIDE)
    present, broken, is_blank = list[list[int]](), dict[int, str](), np.zeros(len(rows), bool)
    for at, row in enumerate(rows.tolist()):
        facts, own = decoded.facts[row], pairs.annotation(row)
        masks[at], classes = IGNORED, np.array([IGNORED])
        if own and isinstance(facts, MaskFacts):
            classes = legend.read(facts, facts.table["value"], own.segments)
            if not _other_size(pairs, row):
                cells = legend.read(facts, decoded.cells[row], own.segments)
                masks[at] = turned(cells, turn_of(*pairs.headers(row)))
        if own and (fault := _fault(pairs, row, facts, classes, legend)):
            broken[at] = fault
        present.append(np.unique(classes[classes >= 0]).tolist())
        is_blank[at] = present[at] == [0] and not (own and own.segments)
    tokens = PatchTokens(extractor, pairs.whole, size)
    tokens.prepare(rows)
    return MaskData(
        replace(whole.index, images=pairs),
        whole.runtime,
        replace(whole.model, image_size=size),
        whole.warnings + warnings,
        extractor,
        whole.features,
        pairs=pairs,
        legend=legend,
        tokens=tokens,
        masks=masks,
        present=present,
        broken=broken,
        is_blank=is_blank,
    )


def _default_size(extractor: FeatureExtractor) -> int:
    """Another transformer's patches may not divide the usual size."""
    backbone = extractor.backbone
    is_flexible = backbone.has_patch_view or not backbone.config.get("fixed_input_size")
    return IMAGE_SIZE if is_flexible else backbone.image_size


def _legend(
    pairs: Pairs, facts: list[MaskFacts | ImageFault], run: Run
) -> tuple[Legend, list[str]]:
    layout, path = pairs.samples.layout, run.model.class_names
    assert isinstance(layout, MaskLayout)
    if not (readable := [each for each in facts if isinstance(each, MaskFacts)]):
        row = next((row for row, each in enumerate(layout.images) if each.mask), 0)
        raise InputError(
            f"No mask can be read. For example, {pairs.samples.ids[row]}: "
            f"{_fault(pairs, row, facts[row], np.empty(0, int), Legend({}))}. Save each mask as a "
            "PNG with one value or one colour for each class."
        )
    if layout.images[0].entry:
        return of_segments([x.segments for x in map(pairs.annotation, range(len(facts))) if x]), []
    listed = read_class_list(path) if path else layout.classes
    return infer_legend(readable, listed, run.model.ignore_value)


def _other_size(pairs: Pairs, row: int) -> str | None:
    image, mask = pairs.headers(row)
    if not (image and mask) or mask.upright_size in (image.upright_size, image.size):
        return None
    return "its mask is {} x {}, but the image is {} x {}".format(
        *mask.upright_size, *image.upright_size
    )


def _fault(
    pairs: Pairs, row: int, facts: MaskFacts | ImageFault, classes: Ints, legend: Legend
) -> str | None:
    """What is wrong with a mask, whatever its image shows. `classes` are those of its values."""
    own = pairs.annotation(row)
    if isinstance(facts, ImageFault) or not own:
        is_missing = isinstance(facts, ImageFault) and facts.status == "missing"
        return "its mask is missing" if is_missing else f"its mask cannot be read: {facts}"
    if sizes := _other_size(pairs, row):
        return sizes
    # A panoptic mask's ids are arbitrary, so it is smeared only if some are unknown.
    is_unknown = classes == UNKNOWN
    if facts.is_smeared and not legend.snaps and (is_unknown.any() or own.segments is None):
        return "its mask is smeared, as by JPEG or by smooth resizing"
    if is_unknown.any():
        keys = facts.table["value"] if own.segments is not None else legend.keys(facts)
        what = "values" if own.segments is None else "segment ids"
        names = listing(map(legend.spelled, keys[is_unknown].tolist()), 4)
        return f"its mask has unknown {what}: {names}"
    if (classes == IGNORED).all() and own.segments != ():
        return "its mask is empty: every pixel is unlabelled"
    return None
