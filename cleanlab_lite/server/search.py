"""Which rows pass the page's filters."""

import unicodedata
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from cleanlab_lite.arrays import Mask
from cleanlab_lite.report.schema import Report
from cleanlab_lite.server.guard import number

_SEARCHED = ("id", "label", "split", "detail", "caption")


def passing(report: Report, asked: Mapping[str, str]) -> Mask:
    passes = np.ones(len(report), bool)
    if text := asked.get("text"):
        passes &= _containing(report, text)
    for column in ("label", "suggested_label"):
        if asked.get(column):
            passes &= report.with_class(column, asked[column])
    if asked.get("suggested_label"):
        passes &= ~report.with_issue("outlier")
    if asked.get("cluster"):
        passes &= report.numbers("cluster") == number(asked, "cluster", 0)
    return passes


def _containing(report: Report, text: str) -> Mask:
    """A Mac stores an accent apart from its letter, and a keyboard types the two as one."""
    spellings = {unicodedata.normalize(form, text) for form in ("NFC", "NFD")}
    found = (
        pc.match_substring(report.table[column], each, ignore_case=True).fill_null(False).to_numpy()
        for column in _SEARCHED
        for each in spellings
    )
    return np.logical_or.reduce(list(found))
