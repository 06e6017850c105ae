"""A view is what one representation of the images predicts. A provider fits one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Protocol

from cleanlab_lite.run import Run
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View


class PartialView(Protocol):
    """A view of only some rows. It is stacked in after the others, and is never refitted."""

    def add_to(self, scores: LabelScores) -> LabelScores: ...


class Stack:
    """The views that are fitted to `labels` so far."""

    def __init__(self, labels: Labels, partial_views: Sequence[PartialView] = ()) -> None:
        self.labels, self.partial_views = labels, list(partial_views)
        self.views: list[View] = []
        self._scores: LabelScores | None = None

    def add(self, view: View | PartialView) -> None:
        if isinstance(view, View):
            self.views, self._scores = [*self.views, view], None
        else:
            self.partial_views.append(view)

    @property
    def scores(self) -> LabelScores:
        """Without the partial views."""
        if self._scores is None:
            self._scores = LabelScores.of(self.views, self.labels)
        return self._scores


class ViewProvider(ABC):
    name: ClassVar[str]

    def __init__(self, data: PreparedData, run: Run) -> None:
        self.data, self.run = data, run

    @abstractmethod
    def applies(self) -> bool:
        """Whether the data and the options allow this view."""

    def is_worthwhile(self, stack: Stack) -> bool:
        """Whether the view is likely to repay its time, given the views before it."""
        return True

    @abstractmethod
    def fit(self, stack: Stack) -> View | PartialView | None:
        """None if the view turns out to be of no use."""

    def refit(self, view: View, labels: Labels) -> View:
        """The view after a reviewer has corrected the labels. A costly one learns nothing."""
        return replace(view, plain=labels.candidates.widened(view.plain))

    @property
    def may_add_to_backbone(self) -> bool:
        """Further views are for RLVI on a frozen backbone. ILFB ranks by the first view alone."""
        is_frozen = self.data.extractor is not None and self.data.pixels is None
        return is_frozen and self.run.selection.keep is None
