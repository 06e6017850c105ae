"""What the commands that learn ask of a task."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self, cast

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.memmap import normalize_rows
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.labels import require_classes
from cleanlab_lite.scoring.prepare.data import (
    PreparedData,
    given_class_names,
    load_extractor,
    prepare_images,
    prepare_own_model,
    resolve_model,
)
from cleanlab_lite.scoring.rounds import count_folds
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.storage import claim_output
from cleanlab_lite.task import Task
from cleanlab_lite.vision.classifier import LastLayer, fit_last_layer
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.knn import nearest


class Scorer(ABC):
    """Prepares a set, and then scores it as often as its decisions change."""

    training_warnings: ClassVar[tuple[str, ...]] = ()
    better_model: ClassVar[str] = "--image-size 224, --tune full or another --backbone"
    """What to try if a head's scores are weak."""
    own_options: ClassVar[tuple[str, ...]] = ()
    """Those of `ONLY_FOR_SCAN` that it reads."""

    def __init__(self, data: PreparedData, run: Run) -> None:
        self.data, self.run = data, run
        self.files: dict[str, bytes] = {}
        """Further outputs of the last `score`, by name. The page shows those that are PNGs."""

    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        """Refuse labels or options that this scorer cannot use, before any slow work."""
        require_classes(samples.labels, samples.splits)

    @classmethod
    def check_training(cls, samples: Samples, run: Run) -> None:
        """The same, for `train`."""
        cls.check(samples, run)

    @classmethod
    def check_model(cls, model: ModelConfig, samples: Samples) -> None:
        """Refuse resolved options that this scorer cannot use, before the images are read."""
        given_class_names(model, samples)

    @classmethod
    def prepare(cls, task: Task, samples: Samples, run: Run) -> Self:
        """Do all that does not depend on decisions."""
        return cls(cls.prepare_data(task, samples, run), run)

    @classmethod
    def prepare_data(cls, task: Task, samples: Samples, run: Run) -> PreparedData:
        if run.model.needs_images:
            return cls.prepare_images(*cls.read_images(task, samples, run), run)
        claim_output(run.out)
        return prepare_own_model(samples, run)

    @classmethod
    def read_images(cls, task: Task, samples: Samples, run: Run) -> tuple[Images, FeatureExtractor]:
        extractor = load_extractor(run.model, run.progress)
        claim_output(run.out)
        model = resolve_model(run.model, extractor.backbone)
        cls.check_model(model, samples)
        size = cast(int, model.image_size)
        use = extractor.while_reading(size) if model.pretrained else PixelUse(size)
        return task.open_images(samples, run.progress, use), extractor

    @classmethod
    def prepare_images(cls, images: Images, extractor: FeatureExtractor, run: Run) -> PreparedData:
        return prepare_images(images.whole, extractor, run)

    @abstractmethod
    def score(self, decisions: Decisions) -> SampleScores:
        """The scores of the readable rows, with `decisions` taken as true."""

    def neighbours(self, rows: Ints, count: int) -> list[list[int]]:
        """The readable rows most like each of `rows`, nearest first, but for its duplicates."""
        data = self.data
        if data.features is None or data.classes or not len(rows):
            return [[] for _ in rows]
        vectors, groups = normalize_rows(data.features), data.index.readable.group_ids
        found = nearest(vectors, np.arange(len(vectors)), count, groups, data.runtime, rows)
        return [own[cosines > -np.inf].tolist() for own, cosines in zip(*found, strict=True)]

    def settings(self) -> dict[str, Any]:
        """What a report records beside the options."""
        return {"folds": count_folds(self.data, self.run.selection)}

    def fit_head(
        self, features: Floats, labels: Labels, weights: Floats
    ) -> tuple[LastLayer, list[str]]:
        """The last layer that `train` saves, and its classes."""
        return fit_last_layer(features, labels, Targets(weights), self.data.runtime), labels.names
