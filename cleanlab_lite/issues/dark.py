"""An image whose brightest parts are far darker than the set's."""

from cleanlab_lite.issues.base import BelowQuartile, IssueKind

find = BelowQuartile("highlight", 0.35, "far darker than the rest of the set")
KIND = IssueKind("dark", "Dark", find, gated_if_new=True, about="picture")
