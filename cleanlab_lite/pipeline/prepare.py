"""Prepare a set for fitting: index its rows, and turn its images into features or pixels."""

from dataclasses import replace

import numpy as np

from cleanlab_lite.data import memmap
from cleanlab_lite.data.boxes.crops import Boxes, open_images
from cleanlab_lite.data.class_names import read_class_names
from cleanlab_lite.data.embeddings import has_ids, read_embeddings, read_probabilities
from cleanlab_lite.data.images import Images, PictureSet
from cleanlab_lite.data.pixel_memmap import decode_to_memmap
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.data.stream import sha256
from cleanlab_lite.errors import InputError
from cleanlab_lite.pipeline.array_matching import ArrayMatcher
from cleanlab_lite.pipeline.indexing import index_images, index_rows
from cleanlab_lite.pipeline.prepare_boxes import prepare_boxes
from cleanlab_lite.pipeline.prepared import (
    FeatureData,
    FineTuneData,
    FrozenBackboneData,
    ProbabilityData,
)
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.storage import claim_output
from cleanlab_lite.vision.backbone import find_backbone
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.runtime import choose_runtime

_MIN_PROB = 1e-6


def prepare_data(samples: Samples, run: Run) -> FeatureData | FineTuneData:
    """Check that the output can take a report, then prepare the user's features or the images."""
    if not run.model.needs_images:
        if samples.multi_label and run.model.pred_probs:
            raise InputError("--pred-probs is for one class a row. For tags, give --embeddings.")
        if samples.pictures:
            raise InputError(
                "Boxes are scored from their pixels. Leave out --embeddings and --pred-probs."
            )
        claim_output(run.out)
        return _prepare_own_model(samples, run)
    extractor = load_extractor(run.model, run.progress)
    claim_output(run.out)
    return prepare_images(open_images(samples, run.progress), extractor, run)


def load_extractor(model: ModelConfig, progress: Progress) -> FeatureExtractor:
    """Find the device and the backbone, so that a wrong choice fails before any long work."""
    runtime = choose_runtime(model)
    backbone = find_backbone(model.backbone, model.pretrained, progress)
    if model.tune == "head" and not backbone.weights:
        raise InputError(
            f"A frozen backbone needs pretrained weights, and {backbone.name} has none here. "
            "Use --tune full or another --backbone, or for filter, --scorer discriminator."
        )
    return FeatureExtractor(backbone, runtime, progress, model.batch_size)


def prepare_images(
    images: PictureSet, extractor: FeatureExtractor, run: Run
) -> FrozenBackboneData | FineTuneData:
    """Extract features if the backbone is pretrained, and keep the pixels if it will be trained."""
    model, runtime, pretrained = run.model, extractor.runtime, bool(extractor.backbone.weights)
    size = model.image_size or extractor.backbone.image_size
    tune = model.tune or ("head" if pretrained else "full")
    model = replace(model, pretrained=pretrained, image_size=size, tune=tune)
    if tune == "full" and (images.samples.multi_label or images.samples.pictures):
        raise InputError(
            "Tags and boxes are scored by a head on a pretrained backbone. Leave out --tune full "
            "and --no-pretrained."
        )
    labels = sorted(images.samples.class_sizes())
    names = read_class_names(model.class_names, labels) if model.class_names else {}
    images.require_mostly_readable()
    if isinstance(images, Boxes):
        return prepare_boxes(images, extractor, replace(run, model=model), size)
    assert isinstance(images, Images)
    tried = images.readable_rows()
    features = extractor.extract(images, tried, size) if pretrained else None
    pixels = decode_to_memmap(images, size, run.progress) if tune == "full" else None
    index = index_images(images, runtime, run, None if features is None else (tried, features))
    rows = index.readable.rows
    features = None if features is None else memmap.take(features, np.searchsorted(tried, rows))
    if pixels is not None:
        pixels = pixels.subset(rows)
        return FineTuneData(index, runtime, model, [], images, extractor, size, pixels, features)
    assert features is not None
    unused = "--epochs and --lr apply to --tune full. A head needs neither."
    warnings = [unused] if model.epochs or model.lr else []
    return FrozenBackboneData(
        index, runtime, model, warnings, images, extractor, size, features, class_names=names
    )


def _prepare_own_model(samples: Samples, run: Run) -> FeatureData:
    """Load the user's features or probabilities. Any images serve for copies and the page."""
    runtime, classes, names = choose_runtime(run.model), list[str](), [""] * len(samples)
    path = run.model.pred_probs or run.model.embeddings
    assert path
    if run.model.pred_probs:
        probs, classes = read_probabilities(path, samples)
        array = np.log(np.maximum(probs, _MIN_PROB), dtype=np.float32)
        array -= array.mean(axis=1, keepdims=True)
        names = samples.ids  # Equal probabilities do not make two rows copies.
    else:
        array = read_embeddings(path, samples)
    named = any(location is not None for location in samples.locations())
    images = Images(samples, run.progress) if named else None
    warnings = []
    if images and not len(images.readable_rows()):
        images, warnings = None, ["No image file was found, so only the features were scored."]
    if not has_ids(path):
        match = ArrayMatcher(path, array, classes, samples, images, runtime).match()
        classes, warnings = match.classes, warnings + match.warnings
        if np.any(match.rows != np.arange(len(array))):
            array = memmap.take(array, match.rows)
    if images:
        index = index_images(images, runtime, run, (np.arange(len(array)), array))
    else:
        rows = zip(np.asarray(array), names, strict=True)
        index = index_rows(samples, [sha256(row.tobytes() + n.encode()) for row, n in rows], run)
    model = replace(run.model, tune="head")
    features = memmap.take(array, index.readable.rows)
    if classes:
        return ProbabilityData(index, runtime, model, warnings, features, classes)
    return FeatureData(index, runtime, model, warnings, features)
