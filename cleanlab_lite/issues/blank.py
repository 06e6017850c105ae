"""An image with almost no contrast."""

from cleanlab_lite.issues.base import BelowQuartile, IssueKind

find = BelowQuartile("contrast", 0.05, "nearly all one shade", floor=1)
KIND = IssueKind("blank", "Blank", find, gated_if_new=True, about="picture")
