"""The cleaned training rows, for a training loop of the user's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL import Image
from torch.utils.data import Dataset


@dataclass(eq=False)
class CleanedDataset(Dataset[tuple[Any, Any, float]]):
    """Each item is an image, its number among `classes`, and its weight.

    With tags, a vector of 0 and 1 for the `classes` takes the place of the number.
    """

    classes: list[str]
    ids: Sequence[str] = field(repr=False)
    targets: Sequence[int | list[int]] = field(repr=False)
    weights: Sequence[float] = field(repr=False)
    load: Callable[[int], Image.Image] = field(repr=False)
    transform: Callable[[Image.Image], Any] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> tuple[Any, Any, float]:
        target: Any = self.targets[index]
        if isinstance(target, list):
            numbers = torch.tensor(target, dtype=torch.long)
            target = torch.zeros(len(self.classes)).index_fill_(0, numbers, 1)
        image = self.load(index)
        return self.transform(image) if self.transform else image, target, self.weights[index]
