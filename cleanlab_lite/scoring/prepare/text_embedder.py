"""Put class names, captions and a set's images in the text model's space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.annotations import Unlabeled
from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.class_names import class_words
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.scoring.prepare.subjects import SUBJECTS
from cleanlab_lite.settings import DEFAULT_TEXT_MODEL
from cleanlab_lite.vision.clip import TextModel, find_text_model
from cleanlab_lite.vision.features import FeatureExtractor

PROMPT = "a photo of a {}."
"""Averaging several prompts gained nothing on the sets of the benchmarks."""

LOGIT_SCALE = 100
"""CLIP's own."""

NOT_USED = "The class names were not used, so fewer errors are found."
NOT_CHECKED = "The captions were not checked."


@dataclass
class TextEmbedder:
    """Loads the text model when it is first needed. `warnings` say so if it could not."""

    name: str
    class_names: Mapping[str, str]
    extractor: FeatureExtractor
    """The backbone's, whose settings serve for the text model's image tower too."""
    index: DatasetIndex
    warnings: list[str] = field(default_factory=list)
    was_used: bool = False
    is_needed: bool = False
    """Set if the run has no result without it."""

    def texts(self, labels: Sequence[str]) -> Floats | None:
        """A unit vector for each label. None if they are no words, or the model is out of reach."""
        if not ((prompts := self.prompts(labels)) and self.model):
            return None
        self.was_used = True
        return self.model.embed_texts(prompts)

    def prompts(self, labels: Sequence[str]) -> list[str]:
        return [PROMPT.format(each) for each in class_words(labels, self.class_names) or ()]

    def images(self, rows: Ints) -> Floats:
        """A unit vector for each of these readable rows, if there is a `model`."""
        assert self.model and self.index.images
        own, size = self.index.readable.rows[rows], self.model.image_tower.image_size
        return self.model.embed_images(self._image_tower.extract(self.index.images, own, size))

    def centred(self, texts: Sequence[str]) -> Floats:
        """Its product with a `scaled` image is the text's fit to that image.

        A fit is the text's cosine as a z-score among those of the `SUBJECTS`. A text that is about
        something else gets about 0 or less, a right class name 3, and a right caption 5.
        """
        assert self.model
        self.was_used = True
        return self.model.embed_texts(texts, self.extractor.progress) - self._subjects.mean(axis=0)

    def is_specific(self, centred: Floats) -> Mask:
        """Whether each text is further from the empty one than most of the `SUBJECTS` are."""
        assert self.model
        empty = self.model.embed_texts([""])[0]
        return centred @ empty < np.median((self._subjects - self._subjects.mean(axis=0)) @ empty)

    def scaled(self, images: Floats) -> Floats:
        return images / (images @ self._subjects.T).std(axis=1, keepdims=True)

    def best_fit(self, images: Floats, texts: Sequence[str]) -> Floats:
        """For each of the unit vectors `images`, the highest fit of any of `texts`."""
        return (self.scaled(images) @ self.centred(texts).T).max(axis=1)

    @cached_property
    def _subjects(self) -> Floats:
        assert self.model
        return self.model.embed_texts(SUBJECTS)

    @property
    def _has_classes(self) -> bool:
        return self.index.samples.annotation_type is not Unlabeled

    @cached_property
    def _image_tower(self) -> FeatureExtractor:
        assert self.model
        title = f"Comparing with the {'class names' if self._has_classes else 'words'}"
        return replace(self.extractor, backbone=self.model.image_tower, engine=None, title=title)

    @cached_property
    def model(self) -> TextModel | None:
        """A model that the user chose must load. The default one may be out of reach."""
        model = None
        try:
            model = find_text_model(self.name, self.extractor.progress)
        except InputError as error:
            if self.name != DEFAULT_TEXT_MODEL or self.is_needed:
                raise
            self.warnings.append(f"{NOT_USED if self._has_classes else NOT_CHECKED} {error}")
        return None if executor.total(model is None) else model
