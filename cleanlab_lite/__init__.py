"""Find the bad samples in an image data set, and train well despite them.

ILFB (Iteratively Learning From the Best) refits on the samples with the lowest loss. RLVI (Robust
Learning using Variational Inference) infers each sample's probability of being an inlier.
`cleanlab_lite.selection` cites both papers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cleanlab_lite.api import export, filter_corpus, gate, scan, train
    from cleanlab_lite.commands.result import Result
    from cleanlab_lite.errors import InputError

__all__ = ["InputError", "Result", "export", "filter_corpus", "gate", "scan", "train"]

_MODULES = {"InputError": "errors", "Result": "commands.result"}


def __getattr__(name: str) -> Any:
    """Export lazily, so that importing the package costs nothing."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
