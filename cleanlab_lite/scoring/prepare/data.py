"""Prepare a set for fitting: index its rows, and turn its images into features or pixels."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.arrays.reader import has_ids, read_embeddings, read_probabilities
from cleanlab_lite.formats.class_names import read_class_names
from cleanlab_lite.images import memmap
from cleanlab_lite.images.images import Images, WholeImages
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.pixel_memmap import PixelMemmap, decode_to_memmap
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.features import FeatureFile
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.prepare.array_matching import ArrayMatcher
from cleanlab_lite.scoring.prepare.indexing import index_images, index_rows
from cleanlab_lite.scoring.prepare.similar import with_similar
from cleanlab_lite.scoring.prepare.text_embedder import TextEmbedder
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision.backbone import Backbone, find_backbone
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.runtime import Runtime, choose_runtime

_MIN_PROB = 1e-6
"""It keeps the logarithm of a probability of 0 finite."""


@dataclass(frozen=True)
class PreparedData:
    """The arrays follow `index.readable`."""

    index: DatasetIndex
    runtime: Runtime
    model: ModelConfig
    """With `image_size`, `tune`, `pretrained` and `device` as they were resolved."""
    warnings: list[str] = field(default_factory=list)
    extractor: FeatureExtractor | None = None
    """None if no backbone is used."""
    features: Floats | None = None
    """(n, d), from the pretrained backbone or from the user."""
    pixels: PixelMemmap | None = None
    """Set if a whole network is to be trained."""
    classes: list[str] = field(default_factory=list)
    """Set if `features` are the user's log-probabilities of these, less each row's mean."""
    class_names: Mapping[str, str] = field(default_factory=dict)
    """The words that --class-names gives for labels."""

    @property
    def images(self) -> Images:
        assert self.index.images
        return self.index.images

    @property
    def image_size(self) -> int:
        assert self.model.image_size
        return self.model.image_size

    @property
    def backbone(self) -> Backbone:
        assert self.extractor
        return self.extractor.backbone

    @property
    def whole_features(self) -> Floats | None:
        """Those of the whole images, in the order of their index. Probabilities are none."""
        return None if self.classes else self.features

    @cached_property
    def feature_file(self) -> FeatureFile | None:
        if self.features is None or self.whole_features is None:
            return None
        return FeatureFile(self.index, self.features, self.whole_features)

    @cached_property
    def text_embedder(self) -> TextEmbedder | None:
        """None if no text model is wanted. It goes with a pretrained backbone."""
        if not (self.extractor and self.model.pretrained) or self.model.text_model == "none":
            return None
        return TextEmbedder(self.model.text_model, self.class_names, self.extractor, self.index)

    def embed(self, images: Images, rows: Ints, patches: bool = False) -> Floats:
        assert self.extractor
        return self.extractor.extract(images, rows, self.image_size, patches)

    @property
    def all_warnings(self) -> list[str]:
        of_images = self.index.images.whole.warnings() if self.index.images else []
        of_names = self.text_embedder.warnings if self.text_embedder else []
        return [*filter(None, [self.runtime.warning]), *of_images, *of_names, *self.warnings]

    def record(self, run: Run) -> dict[str, Any]:
        """The run's settings as they were resolved, for a report."""
        model = asdict(self.model) | {"device": str(self.runtime.device)}
        if not self.extractor:
            model |= {"backbone": None, "pretrained": False}
        for name in ("embeddings", "pred_probs", "class_names", "predictions", "ray"):
            del model[name]
        engine = self.extractor.engine if self.extractor else None
        model["engine"] = engine.identity if engine else None
        source = run.source.read_as(self.index.samples.annotation_type)
        return source.record() | model | asdict(run.selection)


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


def resolve_model(model: ModelConfig, backbone: Backbone) -> ModelConfig:
    """Fill in the options that depend on the backbone."""
    pretrained, size = bool(backbone.weights), model.image_size or backbone.image_size
    tune = model.tune or ("head" if pretrained else "full")
    return replace(model, pretrained=pretrained, image_size=size, tune=tune)


def require_head(model: ModelConfig, what: str) -> None:
    if model.tune == "full":
        raise InputError(
            f"{what} are scored by a head on a pretrained backbone. Leave out --tune full and "
            "--no-pretrained."
        )


def given_class_names(model: ModelConfig, samples: Samples) -> Mapping[str, str]:
    path = model.class_names
    return read_class_names(path, sorted(samples.class_sizes())) if path else {}


def prepare_images(images: WholeImages, extractor: FeatureExtractor, run: Run) -> PreparedData:
    """Extract features if the backbone is pretrained, and keep the pixels if it will be trained."""
    model, runtime = resolve_model(run.model, extractor.backbone), extractor.runtime
    size, names = cast(int, model.image_size), given_class_names(model, images.samples)
    images.require_mostly_readable()
    tried = images.readable_rows()
    features = extractor.extract(images, tried, size) if model.pretrained else None
    pixels = decode_to_memmap(images, size, run.progress) if model.tune == "full" else None
    index = index_images(images, runtime, run, None if features is None else (tried, features))
    rows = index.readable.rows
    if features is not None:
        features = memmap.take(features, np.searchsorted(tried, rows))
        index = with_similar(index, features, runtime)
    warnings = []
    if pixels is not None:
        pixels = pixels.subset(rows)
    elif model.epochs or model.lr:
        warnings.append("--epochs and --lr apply to --tune full. A head needs neither.")
    return PreparedData(
        index, runtime, model, warnings, extractor, features, pixels, class_names=names
    )


def prepare_own_model(samples: Samples, run: Run) -> PreparedData:
    """Load the user's features or probabilities. Any images serve for duplicates and the page."""
    runtime = choose_runtime(run.model)
    path = run.model.pred_probs or run.model.embeddings
    assert path
    if run.model.pred_probs:
        probs, classes = read_probabilities(path, samples)
        array = np.log(np.maximum(probs, _MIN_PROB), dtype=np.float32)
        array -= array.mean(axis=1, keepdims=True)
    else:
        array, classes = read_embeddings(path, samples), []
    images = WholeImages(samples, run.progress, PixelUse()) if samples.names_images else None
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
        # Equal probabilities do not make two rows duplicates.
        names = samples.ids if run.model.pred_probs else [""] * len(samples)
        rows = zip(np.asarray(array), names, strict=True)
        index = index_rows(samples, [sha256(row.tobytes() + n.encode()) for row, n in rows], run)
    model = replace(run.model, tune="head")
    features = memmap.take(array, index.readable.rows)
    index = index if classes else with_similar(index, features, runtime)
    return PreparedData(index, runtime, model, warnings, features=features, classes=classes)
