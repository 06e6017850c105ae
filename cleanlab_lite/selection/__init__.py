"""Sample selection for any model that has a loss. Imports no torch.

`ilfb` keeps a fixed share of the samples with the lowest loss. `rlvi` infers each sample's
probability of being an inlier, and so the noise rate. Their docstrings cite the papers.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cleanlab_lite.selection.methods import ilfb, rlvi

if TYPE_CHECKING:
    from cleanlab_lite.selection.estimators.gaussian import RobustGaussian
    from cleanlab_lite.selection.estimators.logistic import RobustLogisticRegression
    from cleanlab_lite.selection.estimators.pca import RobustPCA
    from cleanlab_lite.selection.estimators.regression import RobustLinearRegression

__all__ = ["ilfb", "rlvi"]
__all__ += ["RobustGaussian", "RobustLinearRegression", "RobustLogisticRegression", "RobustPCA"]

# Loaded on first use, because every command imports this package and scikit-learn is slow to load.
_LAZY = {"RobustGaussian": "gaussian", "RobustLinearRegression": "regression", "RobustPCA": "pca"}
_LAZY |= {"RobustLogisticRegression": "logistic", "Memory": "softmax"}
# Stored pickles name these classes as, for example, cleanlab_lite.selection.pca.RobustPCA.
sys.modules |= {f"{__name__}.{module}": sys.modules[__name__] for module in _LAZY.values()}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.estimators.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
