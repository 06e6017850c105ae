"""The task of a list of tags for each image."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa

from cleanlab_lite.annotations import SEPARATORS, Tags, parse_list, split_tags
from cleanlab_lite.cleaning.classes import warn_of_missing_folders
from cleanlab_lite.decisions.decision import Decision, class_decision, class_named, known_class
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.images import Images
from cleanlab_lite.report.issues import (
    IMAGE_ISSUES,
    LABEL,
    OUTLIER,
    Findings,
    ScanData,
    find_labels,
)
from cleanlab_lite.report.schema import Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.task import Table
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.text import percent, plural


def _doubted(data: ScanData) -> Findings:
    suggested = dict(zip(data.index.readable.rows.tolist(), data.scores.suggested, strict=False))
    for finding in find_labels(data):
        old = set(Tags.names_in(data.index.samples.labels[finding.row]))
        new = set(Tags.names_in(suggested[finding.row]))
        doubts = [f"the tag {tag} may be missing" for tag in sorted(new - old)]
        doubts += [f"the tag {tag} may be wrong" for tag in sorted(old - new)]
        yield finding._replace(reason=", ".join(doubts))


DOUBTED_TAGS = replace(LABEL, find=_doubted)


class TagTask(ClassTask):
    name = "tags"
    annotation = Tags
    issue_kinds = (DOUBTED_TAGS, OUTLIER, *IMAGE_ISSUES)
    cleaning_rules = tuple(r for r in ClassTask.cleaning_rules if r is not warn_of_missing_folders)
    column_types: ClassVar = dict.fromkeys(("labels", "suggested_labels"), pa.list_(pa.string()))
    has_confusions = False
    words: ClassVar = {"class": "tag", "Relabel as": "Add or remove the tag"}

    def scorer(self) -> type:
        from cleanlab_lite.tasks.tags.scoring import TagScorer

        return TagScorer

    def columns(self, table: pa.Table, samples: Samples, images: Images | None) -> dict[str, Any]:
        return {
            f"{name}s": [label and Tags.names_in(label) for label in table[name].to_pylist()]
            for name in ("label", "suggested_label")
        }

    def typed_names(self, text: str, classes: Set[str]) -> list[str]:
        """A list in brackets, one tag, or tags with a separator between them."""
        if (tags := parse_list(text)) is not None:
            return tags
        separator = next((mark for mark in SEPARATORS if mark in text), "|")
        return [text] if class_named(text, classes) else split_tags(text.strip("[]"), separator)

    def decide(
        self, line: Line, today: str | None, classes: Set[str], where: str
    ) -> Decision | None:
        if not line.label and line.action == "relabel":
            raise InputError(f"{where} relabels, but has no label. Write the tags, or [] for none.")
        tags = (known_class(tag, classes, where) for tag in self.typed_names(line.label, classes))
        label = line.label and Tags.label_of(tags)
        given = line.given_label and Tags.label_of(self.typed_names(line.given_label, classes))
        lists = set(filter(None, (label, given, today, "[]")))
        return class_decision(line._replace(label=label, given_label=given), today, lists, where)

    def describe(self, summary: Mapping[str, Any]) -> str:
        tags = plural(len(summary["classes"]), "tag")
        return f"{plural(summary['samples'], 'image')} with {tags}"

    def terminal_tables(self, summary: Mapping[str, Any], report: Report) -> Iterator[Table]:
        tags = [tag for tag in summary["tags"] if tag["missed"] is not None]
        tags.sort(key=lambda tag: -tag["missed"])
        rows = [(percent(tag["missed"]), percent(tag["added"]), tag["name"]) for tag in tags[:5]]
        yield Table("Tags most often missed", ("missed", "added", "tag"), rows)

    def page_tables(self, summary: Mapping[str, Any]) -> Iterator[Table]:
        rows = [
            (tag["name"], f"{tag['count']:,}", percent(tag["missed"]), percent(tag["added"]))
            for tag in summary["tags"]
        ]
        note = "How often each is missed where it belongs, and added where it does not."
        yield Table("Tags", ("Tag", "Images", "Missed", "Added"), rows, note)
