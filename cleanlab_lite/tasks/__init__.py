"""The registry of tasks. Each is a folder, and the line here that imports it."""

from pathlib import Path

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.report.issues import IssueKind
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import CleaningConfig
from cleanlab_lite.task import TASKS, Task
from cleanlab_lite.tasks.boxes.task import BoxTask as BoxTask
from cleanlab_lite.tasks.classes.task import ClassTask as ClassTask
from cleanlab_lite.tasks.corpus.task import CorpusTask as CorpusTask
from cleanlab_lite.tasks.masks.task import MaskTask as MaskTask
from cleanlab_lite.tasks.tags.task import TagTask as TagTask
from cleanlab_lite.tasks.votes.task import VoteTask as VoteTask


def task_of(samples: Samples) -> Task:
    """A task is asked before the one that it extends."""
    return next(task for task in reversed(TASKS.values()) if task.recognises(samples))


def open_report(out: Path, prefer_nearby: bool = False) -> Report:
    return load_report(out, TASKS, prefer_nearby)


def stored_report(out: Path) -> Report | None:
    """None if the folder has no report that can be read."""
    try:
        return open_report(out)
    except InputError:
        return None


def all_issue_kinds() -> list[IssueKind]:
    """Options can name the issues of any task, so that one command line suits every set."""
    kinds = {kind.name: kind for task in reversed(TASKS.values()) for kind in task.issue_kinds}
    return list(kinds.values())


def check_issue_names(config: CleaningConfig) -> None:
    known = [kind.name for kind in all_issue_kinds()]
    for option, names in (("--drop", config.kinds_to_drop), ("--keep-issue", config.kinds_to_keep)):
        if unknown := sorted(names.difference(known)):
            raise InputError(
                f"{option} takes an issue kind, not '{unknown[0]}': {listing(known, 30)}."
            )
