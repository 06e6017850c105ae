"""An image whose sharpest edges are far softer than the set's."""

from cleanlab_lite.issues.base import BelowQuartile, IssueKind

find = BelowQuartile("sharpness", 0.42, "far less sharp than the rest of the set")
KIND = IssueKind("blurry", "Blurry", find, explained_by=("blank", "dark", "tiny"), about="picture")
