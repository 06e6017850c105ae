"""Compare the robust estimators with scikit-learn's. Prints tables, and draws docs/images/.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/classical.py
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.covariance import EmpiricalCovariance, MinCovDet
from sklearn.decomposition import PCA
from sklearn.linear_model import (
    HuberRegressor,
    LinearRegression,
    RANSACRegressor,
    SGDClassifier,
    TheilSenRegressor,
)

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection import (
    RobustGaussian,
    RobustLinearRegression,
    RobustLogisticRegression,
    RobustPCA,
    ilfb,
)

N, D = 1000, 10
SHARES = (0, 0.1, 0.2, 0.3, 0.4, 0.45)
KEEP = 0.55
IMAGES = Path(__file__).parent.parent / "docs" / "images"

Case = tuple[Floats, Floats | None, Callable[[Any], float]]
"""X, y, and the error of a fitted model."""


def directions(rng: np.random.Generator, count: int) -> Floats:
    return np.linalg.qr(rng.normal(size=(D, count)))[0].T


def regression(rng: np.random.Generator, bad: int, kind: str) -> Case:
    true, other = directions(rng, 2)
    X = rng.normal(size=(N, D))
    y = X @ true + rng.normal(0, 0.2, N)
    if kind == "mixed":
        y[:bad] += X[:bad] @ (other - true)
    else:
        y = X @ true + 0.2 * rng.laplace(size=N)
        y[:bad] += rng.normal(0, 10, bad)
    return X, y, lambda model: np.linalg.norm(getattr(model, "estimator_", model).coef_ - true)


def two_clouds(rng: np.random.Generator, bad: int) -> Case:
    X = rng.normal(0, 0.15, (N, D))
    X[:bad] += directions(rng, 1)
    return X, None, lambda model: np.linalg.norm(model.location_)


def line_with_outliers(rng: np.random.Generator, bad: int) -> Case:
    true = directions(rng, 1)[0]
    X = rng.normal(0, 3, (N, 1)) * true + rng.normal(0, 0.5, (N, D))
    X[:bad] = rng.normal(0, 20, (bad, D))
    return X, None, lambda model: np.degrees(np.arccos(abs(model.components_[0] @ true)))


def compare(
    title: str,
    make: Callable[[np.random.Generator, int], Case],
    models: dict[str, Any],
    seeds: int,
    axes: Axes,
) -> None:
    """Print and plot each model's median error. Time is CPU time, as a multiple of the first's."""
    print(f"\n| {title} | {' | '.join(f'{share:.0%}' for share in SHARES)} | Time |")
    print("|---" * (len(SHARES) + 2) + "|")
    errors = np.zeros((len(models), len(SHARES), seeds))
    seconds = np.zeros_like(errors)
    for column, seed in np.ndindex(len(SHARES), seeds):
        X, y, error = make(np.random.default_rng(seed), round(SHARES[column] * N))
        for row, model in enumerate(models.values()):
            start = time.process_time()
            model.fit(X, y)
            seconds[row, column, seed] = time.process_time() - start
            errors[row, column, seed] = error(model)
    times = np.median(seconds, axis=(1, 2))
    for name, medians, spent in zip(models, np.median(errors, axis=2), times, strict=True):
        cells = " | ".join(f"{median:.3f}" for median in medians)
        print(f"| {name} | {cells} | {spent / times[0]:.2f} |", flush=True)
        axes.semilogy(100 * np.array(SHARES), medians, marker=".", label=name)
    print(f"\nA time of 1 is {1000 * times[0]:.0f} ms.")
    axes.set(title=title, xlabel="corrupted samples (%)", ylabel="error")
    axes.legend(fontsize=7)


def plot_errors(seeds: int) -> Figure:
    regressors = {
        "RLVI": RobustLinearRegression(),
        "ILFB": RobustLinearRegression(keep=KEEP),
        "Least squares": LinearRegression(),
        "Huber": HuberRegressor(),
        "RANSAC": RANSACRegressor(random_state=0),
        "Theil-Sen": TheilSenRegressor(random_state=0),
    }
    gaussians = {
        "RLVI": RobustGaussian(),
        "ILFB": RobustGaussian(keep=KEEP),
        "Plain mean": EmpiricalCovariance(),
        "MinCovDet": MinCovDet(random_state=0),
    }
    pcas = {"RLVI": RobustPCA(1), "ILFB": RobustPCA(1, keep=KEEP), "PCA": PCA(1)}
    figure, panels = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
    comparisons = [
        ("Mixed regression", lambda rng, bad: regression(rng, bad, "mixed"), regressors),
        ("Heavy-tailed regression", lambda rng, bad: regression(rng, bad, "tails"), regressors),
        ("Mean", two_clouds, gaussians),
        ("PCA, in degrees", line_with_outliers, pcas),
    ]
    for (title, make, models), axes in zip(comparisons, panels.flat, strict=True):
        compare(title, make, models, seeds, axes)
    return figure


def noiseless_errors(rng: np.random.Generator) -> list[float]:
    true, other = directions(rng, 2)
    X = rng.normal(size=(N, D))
    y = np.where(np.arange(N) < 0.4 * N, X @ other, X @ true)
    errors = []

    def fit(weights: Floats) -> Floats:
        coef = np.linalg.lstsq(X[weights > 0], y[weights > 0])[0]
        errors.append(float(np.linalg.norm(coef - true)))
        return coef

    ilfb(fit, lambda coef: (y - X @ coef) ** 2, N, keep=KEEP)
    return errors


def plot_convergence(seeds: int) -> Figure:
    errors = np.array([noiseless_errors(np.random.default_rng(seed)) for seed in range(seeds)])
    print("\nNoiseless error by round:", *(f"{error:.1e}" for error in np.median(errors, axis=0)))
    print(f"The worst seed ends at {errors[:, -1].max():.1e}.")
    figure, axes = plt.subplots(figsize=(5, 3), layout="constrained")
    axes.semilogy(errors.T, color="C1", alpha=0.4)
    axes.set(title="ILFB on noiseless mixed regression", xlabel="round", ylabel="error")
    return figure


def stream(rng: np.random.Generator) -> tuple[Floats, Floats, dict[str, float]]:
    """Give each batch's true and estimated noise rate, and the final accuracies."""
    coef = 4 * directions(rng, 2)

    def batch(size: int, share: float) -> tuple[Floats, Ints, Mask]:
        X = rng.normal(size=(size, D))
        wrong = rng.random(size) < share
        return X, (X @ coef.T + rng.gumbel(size=(size, 2))).argmax(axis=1) ^ wrong, wrong

    models = {
        "RLVI": RobustLogisticRegression(),
        "SGD": SGDClassifier("log_loss", random_state=0),
        "SGD at a rate of 0.003": SGDClassifier(
            "log_loss", learning_rate="constant", eta0=0.003, random_state=0
        ),
    }
    rates = []
    for share in rng.uniform(0, 0.4, 50):
        X, y, wrong = batch(200, share)
        for model in models.values():
            model.partial_fit(X, y, classes=[0, 1])
        rates.append((wrong.mean(), models["RLVI"].noise_rate_))
    X, y, _ = batch(10_000, 0)
    accuracies = {name: model.score(X, y) for name, model in models.items()}
    accuracies["The true model"] = np.mean((X @ coef.T).argmax(axis=1) == y)
    true, estimated = np.transpose(rates)
    return true, estimated, accuracies


def plot_stream(seeds: int) -> Figure:
    runs = [stream(np.random.default_rng(seed)) for seed in range(seeds)]
    gap = np.median([np.abs(estimated - true)[10:].mean() for true, estimated, _ in runs])
    bias = np.median([(estimated - true)[10:].mean() for true, estimated, _ in runs])
    match = np.median([np.corrcoef(true[10:], estimated[10:])[0, 1] for true, estimated, _ in runs])
    print(
        f"\nNoise rate after batch 10: off by {gap:.3f}, bias {bias:.3f}, correlation {match:.3f}"
    )
    for name in runs[0][2]:
        print(f"{name}: accuracy {np.median([run[2][name] for run in runs]):.3f}")
    figure, axes = plt.subplots(figsize=(7, 3), layout="constrained")
    axes.plot(100 * runs[0][0], color="0.6", marker=".", label="true")
    axes.plot(100 * runs[0][1], marker=".", label="estimated")
    axes.set(title="Online noise rate", xlabel="batch", ylabel="wrong labels (%)")
    axes.legend(fontsize=7)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=IMAGES, help="folder for the plots")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    plots = {"errors": plot_errors, "convergence": plot_convergence, "stream": plot_stream}
    for name, plot in plots.items():
        plot(options.seeds).savefig(options.out / f"classical-{name}.png", dpi=80)


if __name__ == "__main__":
    main()
