"""An image that is far longer for its width than the set's, as a banner is."""

from cleanlab_lite.issues.base import BelowQuartile, IssueKind

find = BelowQuartile("squareness", 0.45, "far narrower than the rest of the set")
KIND = IssueKind("narrow", "Narrow", find, about="picture")
