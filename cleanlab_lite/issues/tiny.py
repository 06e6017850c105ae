"""An image whose sides are under 0.3 times the set's."""

from cleanlab_lite.issues.base import BelowQuartile, IssueKind

find = BelowQuartile("area", 0.3**2, "far smaller than the rest of the set")
KIND = IssueKind("tiny", "Tiny", find, about="picture")
