"""What a task gives to the code that all tasks share. Each has a folder in `tasks`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from cleanlab_lite.annotations import Annotation
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import OnSuspect

if TYPE_CHECKING:
    import pyarrow as pa

    from cleanlab_lite.cleaning.plan import CleaningPlan
    from cleanlab_lite.decisions.decision import Decision
    from cleanlab_lite.formats.decisions import Line
    from cleanlab_lite.images.images import Images, Overlay
    from cleanlab_lite.images.ingest import PixelUse
    from cleanlab_lite.report.issues import IssueKind
    from cleanlab_lite.report.schema import Report
    from cleanlab_lite.scoring.scorer import Scorer

CleaningRule = Callable[["CleaningPlan"], None]

TASKS: dict[str, "Task"] = {}
"""By name. Importing `cleanlab_lite.tasks` fills it."""


class Table(NamedTuple):
    """For the terminal or the page. In the terminal, the first column must be a number."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


class Task(ABC):
    """Defining a subclass registers it. The page includes the card.js and card.css beside it."""

    name: ClassVar[str]
    """Stored in reports."""
    annotation: ClassVar[type[Annotation]]
    issue_kinds: ClassVar[Sequence["IssueKind"]]
    """In the order in which reports list them."""
    cleaning_rules: ClassVar[Sequence[CleaningRule]]
    """Applied in order to a plan that keeps every row."""
    column_types: ClassVar[Mapping[str, "pa.DataType"]] = {}
    """The report's columns that `columns` fills."""
    is_labelled = True
    has_confusions = True
    """Whether suspects are counted by their label and their suggested label."""
    one_row_per_image = True
    labels_rows = True
    """If not, the column `label` is a finding on a region, and `labels` has the classes."""
    thumbnail_side: ClassVar[int] = 176
    on_suspect: ClassVar[OnSuspect] = "drop"
    """What an export does without --on-suspect."""
    words: ClassVar[Mapping[str, str]] = {}
    """This task's wording for any of the usual phrases of the terminal and the page."""

    def __init_subclass__(cls) -> None:
        TASKS[cls.name] = cls()

    def recognises(self, samples: Samples) -> bool:
        return samples.annotation_type is self.annotation

    @abstractmethod
    def open_images(
        self, samples: Samples, progress: Progress, use: "PixelUse | None" = None
    ) -> "Images":
        """The pixels of each row. `use` says that they will be needed."""

    @abstractmethod
    def identify(self, samples: Samples, row: int, data: bytes) -> tuple[str, "Overlay | None"]:
        """One row's hash and overlay, as `open_images` gives them. `data` is the row's file."""

    def with_proposals(
        self, samples: Samples, report: "Report", renamed: Mapping[str, str]
    ) -> Samples:
        """With the rows that the report proposes. `renamed` has the ids of moved images."""
        return samples

    def with_findings(self, overlay: "Overlay", report: "Report", row: int | None) -> "Overlay":
        """The data's `overlay`, with what the scan found on `row`. With None, it shows nothing."""
        return overlay

    @abstractmethod
    def scorer(self) -> type["Scorer"]:
        """Imported on demand, since only the commands that learn may load torch."""

    def columns(
        self, table: "pa.Table", samples: Samples, images: "Images | None"
    ) -> dict[str, Any]:
        """The values of `column_types`, given the report's other columns."""
        return {}

    def card_fields(self, report: "Report") -> Mapping[int, Mapping[str, Any]]:
        """By row: what its card in the page needs, besides the report's columns."""
        return {}

    def given(self, labels: list[str | None]) -> list[str | None]:
        """The labels by which decisions and baselines know the rows that have `labels`."""
        return labels if self.labels_rows else [self.annotation.label] * len(labels)

    def typed_names(self, text: str, classes: Set[str]) -> list[str]:
        """The classes in a label that a person has typed."""
        return [text]

    @abstractmethod
    def decide(
        self, line: "Line", today: str | None, classes: Set[str], where: str
    ) -> "Decision | None":
        """The decision of `line` on a row whose label is `today`. None if it is stale."""

    @abstractmethod
    def describe(self, summary: Mapping[str, Any]) -> str:
        """What was scanned, such as "400 images in 10 classes"."""

    def in_brief(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row of the report, with a word on its fault in place of a label that would mislead."""
        return {**row, "suggested_label": "(off-topic)"} if "outlier" in row["issues"] else {**row}

    def terminal_tables(self, summary: Mapping[str, Any], report: "Report") -> Iterable[Table]:
        return ()

    def page_tables(self, summary: Mapping[str, Any]) -> Iterable[Table]:
        return ()

    def word(self, usual: str) -> str:
        return self.words.get(usual, usual)

    @property
    def suggests_for_images(self) -> bool:
        """Whether it can give a whole image a label."""
        return self.is_labelled and self.one_row_per_image and self.labels_rows

    @property
    def command(self) -> str:
        """As reports store it."""
        return "scan" if self.is_labelled else "gan"
