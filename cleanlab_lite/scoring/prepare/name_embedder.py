"""Put a set's class names and some of its images in the text model's space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.class_names import class_words
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.settings import DEFAULT_TEXT_MODEL
from cleanlab_lite.vision.clip import TextModel, find_text_model
from cleanlab_lite.vision.features import FeatureExtractor

PROMPT = "a photo of a {}."
"""Averaging several prompts gained nothing on the sets of the benchmarks."""

LOGIT_SCALE = 100
"""CLIP's own."""

NOT_USED = "The class names were not used, so fewer errors are found."


@dataclass
class NameEmbedder:
    """Loads the text model when it is first needed. `warnings` say so if it could not."""

    name: str
    class_names: Mapping[str, str]
    backbone: FeatureExtractor
    index: DatasetIndex
    warnings: list[str] = field(default_factory=list)
    was_used: bool = False

    def texts(self, labels: Sequence[str]) -> Floats | None:
        """A unit vector for each label. None if they are no words, or the model is out of reach."""
        words = class_words(labels, self.class_names)
        if not (words and self._model):
            return None
        self.was_used = True
        return self._model.embed_texts([PROMPT.format(each) for each in words])

    def images(self, rows: Ints) -> Floats:
        """A unit vector for each of these readable rows, once `texts` has given any."""
        assert self._model and self.index.images
        own, size = self.index.readable.rows[rows], self._model.image_tower.image_size
        return self._model.embed_images(self._extractor.extract(self.index.images, own, size))

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        assert self._model
        tower, title = self._model.image_tower, "Comparing with the class names"
        return replace(self.backbone, backbone=tower, engine=None, title=title)

    @cached_property
    def _model(self) -> TextModel | None:
        """A model that the user chose must load. The default one may be out of reach."""
        model = None
        try:
            model = find_text_model(self.name, self.backbone.progress)
        except InputError as error:
            if self.name != DEFAULT_TEXT_MODEL:
                raise
            self.warnings.append(f"{NOT_USED} {error}")
        return None if executor.total(model is None) else model
