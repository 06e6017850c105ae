"""The maths of sample selection, for any model that has a loss. Imports no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cleanlab_lite.selection.methods import ilfb, rlvi

if TYPE_CHECKING:
    from cleanlab_lite.selection.gaussian import RobustGaussian
    from cleanlab_lite.selection.logistic import RobustLogisticRegression
    from cleanlab_lite.selection.pca import RobustPCA
    from cleanlab_lite.selection.regression import RobustLinearRegression

__all__ = [
    "RobustGaussian",
    "RobustLinearRegression",
    "RobustLogisticRegression",
    "RobustPCA",
    "ilfb",
    "rlvi",
]

# Loaded on first use, because every command imports this package and scikit-learn is slow to load.
_ESTIMATOR_MODULES = {
    "RobustGaussian": "gaussian",
    "RobustLinearRegression": "regression",
    "RobustLogisticRegression": "logistic",
    "RobustPCA": "pca",
}


def __getattr__(name: str) -> Any:
    if name not in _ESTIMATOR_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ESTIMATOR_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
