"""report.parquet: its columns, its format version, and reading it back."""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cleanlab_lite.arrays import Floats, Ints, Mask, repeated
from cleanlab_lite.errors import InputError
from cleanlab_lite.redaction import Redactor
from cleanlab_lite.report.held_out import held_out_splits
from cleanlab_lite.report.set_issues import SetIssue, as_header, from_header
from cleanlab_lite.settings import GAN_OUT, SCAN_OUT, Source
from cleanlab_lite.splits import held_out
from cleanlab_lite.storage import REPORT, cache_folder, check_format, real_path
from cleanlab_lite.task import Task

if TYPE_CHECKING:
    from cleanlab_lite.images.images import Images, Overlay

FORMAT_VERSION = 2

SCAN_AGAIN = "Scan again with the same -o, which keeps the decisions."

SURE = 0.8
"""The least `suggested_prob` for cleaning to give a label. Chosen by judgement. It is well above a
half, since a wrong label costs more than a drop."""

SUGGESTION_COLUMNS = ("suggested_label", "suggested_prob", "suggested_labels")
SCORE_COLUMNS = (
    *("loss", "inlier_prob", "selected", "suspect", "suggested_label", "suggested_prob"),
    *("issues", "detail", "off_topic_prob", "decision", "suggested_labels"),
)
"""The columns that a decision changes."""

_COLUMNS = pa.schema(
    {
        "id": pa.string(),
        "label": pa.string(),
        "split": pa.string(),
        "status": pa.string(),
        "loss": pa.float64(),
        "inlier_prob": pa.float64(),
        "selected": pa.bool_(),
        "suspect": pa.bool_(),
        "suggested_label": pa.string(),
        "suggested_prob": pa.float64(),
        "sha256": pa.string(),
        "duplicate_group": pa.int64(),
        "issues": pa.list_(pa.string()),
        "detail": pa.string(),
        "off_topic_prob": pa.float64(),
        "copy_group": pa.int64(),
        "decision": pa.string(),
        "cluster": pa.int64(),
        "image_id": pa.string(),
        "box": pa.list_(pa.float64()),
        "labels": pa.list_(pa.string()),
        "suggested_labels": pa.list_(pa.string()),
        "file_stamp": pa.string(),
        "area": pa.int64(),
        "new": pa.bool_(),
        "neighbours": pa.list_(pa.string()),
        "votes": pa.list_(pa.struct({"annotator": pa.string(), "label": pa.string()})),
        "vote_counts": pa.list_(pa.float64()),
        "similar_group": pa.int64(),
        "final_label": pa.string(),
        "weight": pa.float64(),
        "caption": pa.string(),
        "caption_prob": pa.float64(),
    }
)
SCHEMA = _COLUMNS.append(
    pa.field("before_decisions", pa.struct(map(_COLUMNS.field, SCORE_COLUMNS)))
)
ACTIONS = ("confirm", "keep", "relabel", "drop", "adjust")
_RELIABILITIES = (None, "good", "weak", "none")
_OPTIONAL = set(SCHEMA.names[SCHEMA.names.index("off_topic_prob") :]) - {"copy_group"}
"""Columns that a stored report may lack. They are read as null."""


@dataclass(frozen=True)
class Report:
    """One row for each sample, and the `settings` of the scan that made it."""

    table: pa.Table
    task: Task
    settings: dict[str, Any]
    reliability: str | None = None
    """Of the label scores. None for a corpus, and for a stored report that does not record it."""
    options: dict[str, Any] | None = None
    """The options as they were given, from which the run can be repeated."""
    noise_range: tuple[float, float] | None = None
    """Where the noise rate plausibly lies, if the scan gave that."""
    source: dict[str, Any] = field(default_factory=dict)
    """The data's `stamp`, a hash of its groups and further `annotations`, the `history` of its
    changes, its `places` as seen from the scan's folder, its `named_classes`, the `tested_splits`
    for a shift, the key of its stored `features`, and its faults `before_decisions`. Also whether
    the scan looked for `own_ids`, `similar` images and `captions`, and gave `first_labels`."""
    format_version: int = FORMAT_VERSION
    changes: dict[str, int] | None = None
    """How many images differ from the scan that this one replaced, if there was one."""
    set_issues: Sequence[SetIssue] = ()

    @cached_property
    def held_out_splits(self) -> list[dict[str, Any]]:
        return held_out_splits(self)

    @property
    def shifted_splits(self) -> dict[str, bool]:
        """By their `split_key`, for the held-out splits that were tested."""
        tested = dict.fromkeys(self.source.get("tested_splits", ()), False)
        return tested | {each.split: True for each in self.set_issues if each.split}

    @property
    def noise_bounds(self) -> dict[str, float | None]:
        low, high = self.noise_range or (None, None)
        return {"noise_low": low, "noise_high": high}

    def __len__(self) -> int:
        return self.table.num_rows

    def texts(self, column: str) -> list[Any]:
        if column not in self._lists:
            self._lists[column] = self.table[column].to_pylist()
        return self._lists[column]

    @cached_property
    def redactor(self) -> Redactor:
        """For all text of this report that goes into a file which people share."""
        data, options = Path(self.settings["data"]), (self.options or {}).get("model", {})
        files = [data, *(Path(each) for each in options.values() if isinstance(each, str))]
        folders: list[object] = [data, *(each.parent for each in files if each.is_absolute())]
        folders += [self.settings.get("image_root"), cache_folder(), Path.cwd()]
        folders += [os.path.expanduser("~")]  # noqa: PTH111 (Path raises if there is no home)
        return Redactor(self.texts("id"), [str(each) for each in folders if each])

    @cached_property
    def shared(self) -> "Report":
        """This report with no secret and no absolute path in its ids and details."""
        ids, details = self.redactor.ids(), self.texts("detail")
        columns = {"id": ids, "detail": [each and self.redactor.text(each) for each in details]}
        if (own := self.scores_before_decisions) is not None:
            texts = [each and self.redactor.text(each) for each in own["detail"].to_pylist()]
            own = own.set_column(
                SCORE_COLUMNS.index("detail"), "detail", pa.array(texts, pa.string())
            )
            columns["before_decisions"] = own.to_struct_array()
        return self.with_columns(columns)

    @cached_property
    def scores_before_decisions(self) -> pa.Table | None:
        """The `SCORE_COLUMNS` without any decision, if the scan stored those."""
        stored = self.table["before_decisions"].combine_chunks()
        return pa.Table.from_struct_array(stored) if stored[0].is_valid else None

    def with_columns(self, columns: Mapping[str, Any]) -> "Report":
        found = {name: columns.get(name, self.table[name]) for name in self.table.column_names}
        return replace(self, table=pa.table(found, schema=schema_of(self.task)))

    def numbers(self, column: str) -> Floats:
        """A numeric column, with NaN for null."""
        return self.table[column].to_numpy()

    def with_status(self, *statuses: str) -> Mask:
        return pc.is_in(self.table["status"], pa.array(statuses, pa.string())).to_numpy()

    def with_issue(self, *names: str) -> Mask:
        issues, found = self.table["issues"].combine_chunks(), np.zeros(len(self), dtype=bool)
        wanted = pc.is_in(issues.flatten(), pa.array(names, pa.string()))
        found[issues.value_parent_indices().filter(wanted).to_numpy()] = True
        return found

    @cached_property
    def held_out(self) -> Mask:
        return held_out(self.texts("split"))

    @cached_property
    def proposed(self) -> Mask:
        """The rows that are not in the data."""
        return self.with_issue(*(kind.name for kind in self.task.issue_kinds if kind.proposes))

    def without_proposals(self) -> "Report":
        return (
            replace(self, table=self.table.filter(~self.proposed)) if self.proposed.any() else self
        )

    @property
    def decided(self) -> Mask:
        return self.table["decision"].is_valid().to_numpy()

    @property
    def new(self) -> Mask:
        return self.table["new"].fill_null(False).to_numpy()

    @property
    def holds_decisions(self) -> bool:
        """Whether the column `decision` may be the only record of them, as in version 1."""
        return self.format_version == 1

    def names_in(self, label: str | None) -> tuple[str, ...]:
        return self.task.annotation.names_in(label)

    @cached_property
    def given(self) -> list[str | None]:
        """Each row's label as the data has it."""
        return self.task.given(self.texts("label"))

    @cached_property
    def row_classes(self) -> list[tuple[str, ...]]:
        if self.task.labels_rows:
            return [*map(cache(self.names_in), self.given)]
        return [tuple(each or ()) for each in self.texts("labels")]

    def overlay(self, images: "Images", row: int) -> "Overlay | None":
        """What is drawn over a row's image. `images` must have the report's rows."""
        own = images.overlay(row)
        return own and self.task.with_findings(own, self, row)

    def with_class(self, column: str, name: str) -> Mask:
        """The rows whose label in `column` has the class `name`."""
        every = self.table[column].unique().to_pylist()
        labels = [each for each in every if name in self.names_in(each)]
        labels = labels if self.task.labels_rows else [name]
        return pc.is_in(self.table[column], pa.array(labels, pa.string())).to_numpy()

    @property
    def rehashed(self) -> Mask:
        """The rows whose stored hash differs from the one that they would get today."""
        return self.with_issue("broken_box") & (self.format_version == 1)

    @cached_property
    def class_sizes(self) -> Counter[str]:
        """The number of rows of each class."""
        return Counter(chain.from_iterable(self.row_classes))

    @property
    def named_classes(self) -> list[str]:
        """Those that --class-names gave, which may have no row yet."""
        return [*self.source.get("named_classes", ())]

    @property
    def classes(self) -> set[str]:
        return {*self.class_sizes, *self.named_classes}

    @property
    def has_first_labels(self) -> bool:
        """Whether it suggests for a set that is mostly unlabeled, or that lacks a named class."""
        return bool(self.source.get("first_labels"))

    @property
    def trusts_suggestions(self) -> bool:
        return self.reliability == "good" or (self.has_first_labels and not self.set_issues)

    @property
    def sure_suggestions(self) -> Mask:
        """The unlabeled rows that may be given their suggested label unseen."""
        is_sure = self.with_status("unlabeled") & (self.numbers("suggested_prob") >= SURE)
        return is_sure & ~self.with_issue("outlier") & self.trusts_suggestions

    @property
    def image_ids(self) -> list[str]:
        return self.texts("id" if self.task.one_row_per_image else "image_id")

    @cached_property
    def image_numbers(self) -> Ints:
        """A number that the rows of one image share."""
        if self.task.one_row_per_image:
            return np.arange(len(self))
        return self.table["image_id"].combine_chunks().dictionary_encode().indices.to_numpy()

    @property
    def saw_images(self) -> bool:
        """If not, `sha256` is the hash of the user's own features, or null."""
        has_hashes = self.table["sha256"].null_count < len(self)
        return has_hashes and not self.settings.get("features_only")

    @property
    def numbers_rows(self) -> bool:
        """Whether its ids are row numbers, even if the manifest has ids of its own."""
        if self.saw_images or self.source.get("own_ids"):
            return False
        return self.texts("id") == [*map(str, range(len(self)))]

    def suspects(self, threshold: float | None = None) -> Mask:
        """The stored `suspect` flags, or those at another `threshold`."""
        if threshold is None:
            return self.table["suspect"].to_numpy()
        return self.numbers("inlier_prob") < threshold

    @property
    def open_suspects(self) -> Mask:
        """The suspects that no reviewer has decided on."""
        return self.suspects() & ~self.decided

    def worst_first(self, among: Mask) -> Ints:
        order = np.lexsort((-self.numbers("loss"), self.numbers("inlier_prob")))
        return order[among[order]]

    def most_doubtful(self, count: int) -> Ints:
        """The scored rows that come next after the suspects, in the order of review."""
        doubted = self.with_status("ok") & ~self.suspects() & ~self.decided
        if self.task.is_labelled:
            doubted &= self.numbers("inlier_prob") < 1
        return self.worst_first(doubted)[:count]

    def groups(self, column: str) -> list[list[int]]:
        """The rows that share each value of `column`, where there are several."""
        rows = np.flatnonzero(self.table[column].is_valid().to_numpy())
        return repeated(zip(rows.tolist(), self.table[column].take(rows).to_pylist(), strict=True))

    def save(self, path: Path) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "command": self.task.command,
            "task": self.task.name,
            "settings": self.settings,
            "reliability": self.reliability,
            "options": self.options,
            "source": self.source,
            "changes": self.changes,
            **self.noise_bounds,
            "held_out": self.held_out_splits,
            **as_header(self.set_issues),
        }
        table = self.table.replace_schema_metadata({"ilfb": json.dumps(header)})
        with path.open("wb") as file:
            pq.write_table(table, file, compression="zstd", write_page_checksum=True)

    @cached_property
    def _lists(self) -> dict[str, list[Any]]:
        return {}


def schema_of(task: Task) -> pa.Schema:
    """A report has all the columns of `SCHEMA`, and any further ones of its task."""
    further = [item for item in task.column_types.items() if item[0] not in SCHEMA.names]
    return pa.schema([*SCHEMA, *further])


def scan_folder(out: Path) -> Path:
    """Commands take a scan's folder, or the report in it."""
    return out.parent if out.is_file() else out


def read_header(file: pq.ParquetFile, path: Path, newest: int) -> dict[str, Any]:
    """The metadata that ilfb stored in the file at `path`, if its format version is known."""
    header = dict(json.loads((file.schema_arrow.metadata or {}).get(b"ilfb", "{}")))
    check_format(path, header.get("format_version"), newest)
    return header


def load_report(out: Path, tasks: Mapping[str, Task], prefer_nearby: bool = False) -> Report:
    """Read the report in the folder `out`, or the file `out` itself.

    If the data has moved together with that folder, the settings give its new place. With
    `prefer_nearby` they also do if the two were copied, and the old place still exists.
    """
    path = out if out.is_file() else out / REPORT
    if not path.is_file():
        here = [str(each) for each in (SCAN_OUT, GAN_OUT) if (each / REPORT).is_file()]
        advice = f", such as {' or '.join(here)}" if here else ". Run `ilfb scan DATA` first"
        raise InputError(
            f"There is no {path}. Give the folder that ilfb scan or ilfb filter wrote{advice}."
        )
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            header = read_header(parquet, path, FORMAT_VERSION)
            table = parquet.read(use_threads=False)
        table = _with_nulls(table, [each for each in SCHEMA if each.name in _OPTIONAL])
        if "copy_group" not in table.column_names:  # Its groups hold no near-duplicates.
            table = table.append_column("copy_group", table["duplicate_group"])
        name = header.get("task") or _task_of_old_report(header, table)
        if name not in tasks:
            raise InputError(f"{path} is of the task '{name}', which this ilfb lacks. Upgrade it.")
        schema = schema_of(tasks[name])
        table = _with_nulls(table, [*schema][len(SCHEMA) :]).select(schema.names).cast(schema)
        table.validate(full=True)
        high = header.get("noise_high")
        report = Report(
            table,
            tasks[name],
            dict(header["settings"]),
            header.get("reliability"),
            header.get("options"),
            None if high is None else (float(header["noise_low"]), float(high)),
            dict(header.get("source", {})),
            header["format_version"],
            header.get("changes"),
            from_header(header),
        )
        if header["command"] != report.task.command:
            raise ValueError("its command is unknown")
        _validate(report)
        return _relocated(report, path.parent, prefer_nearby)
    except InputError:
        raise
    except (pa.ArrowException, AttributeError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Run the scan again.") from error


def _with_nulls(table: pa.Table, fields: Sequence[pa.Field]) -> pa.Table:
    for each in fields:
        if each.name not in table.column_names:
            table = table.append_column(each.name, pa.nulls(len(table), each.type))
    return table


def _task_of_old_report(header: Mapping[str, Any], table: pa.Table) -> str:
    """For a report that does not name its task."""
    settings = header["settings"]
    if header["command"] == "gan":
        return "corpus"
    if table["image_id"].null_count < len(table):
        return "boxes"
    if settings.get("vote_columns") or settings.get("annotator_column"):
        return "votes"
    return "tags" if settings.get("multi_label") else "classes"


def places_from(out: Path, settings: Mapping[str, Any]) -> dict[str, str]:
    """The way from a scan's folder to its data, by which it finds data that moves with it."""
    found = {}
    for name in ("data", "image_root"):
        if settings.get(name) and Path(settings[name]).is_absolute():
            with suppress(ValueError):  # The two are on different drives.
                found[name] = os.path.relpath(settings[name], real_path(out))
    return found


def _relocated(report: Report, out: Path, prefer_nearby: bool) -> Report:
    settings, ways = dict(report.settings), report.source.get("places", {})
    nearby = {name: Path(os.path.normpath(real_path(out) / way)) for name, way in ways.items()}
    is_copy = prefer_nearby and "data" in nearby and _could_hold(nearby["data"], report)
    for name, path in nearby.items():
        if path.exists() and (is_copy or not Path(settings[name]).exists()):
            settings[name] = str(path)
    return replace(report, settings=settings)


def _could_hold(data: Path, report: Report) -> bool:
    """Whether `data` is a file, or a folder with most of some of the report's images."""
    names = report.image_ids[:: len(report) // 50 + 1]
    found = sum(os.path.exists(data / name) for name in names)  # noqa: PTH110 (it never raises)
    return data.is_file() or 2 * found > len(names)


def _validate(report: Report) -> None:
    """Raise ValueError or KeyError if the report was edited into one that no scan would write."""
    table, settings = report.table, report.settings
    for name in ("id", "status", "issues", "suspect", "selected"):
        if pc.any(table[name].is_null()).as_py():
            raise ValueError(f"the column {name} has gaps")
    ok, prob = report.with_status("ok", "unlabeled"), report.numbers("inlier_prob")
    if not ok.any() or np.any((prob < 0) | (prob > 1) | (np.isnan(prob) & report.suspects())):
        raise ValueError("its scored rows are gone, or inlier_prob is no probability")
    if report.reliability not in _RELIABILITIES:
        raise ValueError("its reliability is unknown")
    if not {None, *ACTIONS}.issuperset(table["decision"].unique().to_pylist()):
        raise ValueError("the column decision has an unknown value")
    Source.from_record(settings)
    for label in {*report.texts("label"), *report.texts("suggested_label")}:
        report.names_in(label)
    columns = [value for name, value in settings.items() if name.endswith("_column")]
    if not all(isinstance(value, str | None) for value in columns) or "keep" not in settings:
        raise ValueError("its settings are incomplete")
