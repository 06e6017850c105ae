"""Find the bad samples in an image data set, and train well despite them.

ILFB (Iteratively Learning From the Best) refits on the samples with the lowest loss. RLVI (Robust
Learning using Variational Inference) infers each sample's probability of being an inlier.
`cleanlab_lite.selection` cites both papers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cleanlab_lite.api import filter_corpus, scan, train

__all__ = ["filter_corpus", "scan", "train"]


def __getattr__(name: str) -> Any:
    """Export lazily, so that importing the package costs nothing."""
    if name in __all__:
        return getattr(import_module("cleanlab_lite.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
