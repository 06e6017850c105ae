"""Whether a scan tells the probabilities of a model that saw the labels from out-of-sample ones.

python benchmarks/own_models.py
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from cleanlab_lite import gate, scan
from cleanlab_lite.images.memmap import center_and_normalize
from sets import column, features_of, load, path_of, print_table, scratch

ROWS = 1000
LABELS = {"cifar10n": "random1", "cifar100n_25": "human", "labelme": "human", "flowers": "sym10"}
LABELS |= {"fashion": "sym10", "fashion_h": "human", "aerial": "sym10"}
MODELS = {
    "Random forest": RandomForestClassifier(50, random_state=0),
    "5 nearest neighbours": KNeighborsClassifier(5),
    "Perceptron": MLPClassifier(64, learning_rate_init=0.003, max_iter=150, random_state=0),
    "Logistic regression, C = 100": LogisticRegression(C=100),
    "Logistic regression, C = 10": LogisticRegression(C=10),
    "Logistic regression, C = 1": LogisticRegression(),
}


def verdict(model: str, name: str, labels: str, held_out: bool) -> tuple[bool, bool]:
    """Whether the scan says that the model saw the labels, and whether the gate passes."""
    rows = np.random.default_rng(0).permutation(len(load(name)))[:ROWS]
    features = center_and_normalize(features_of(path_of(name), 112), rows)[rows]
    given = column(load(name), labels)[rows]
    if held_out:
        probs = cross_val_predict(MODELS[model], features, given, cv=3, method="predict_proba")
    else:
        probs = MODELS[model].fit(features, given).predict_proba(features)
    with scratch() as out:
        said = scan(pa.table({"label": given}), out, pred_probs=probs).summary["warnings"]
        return any("fitted on these labels" in each for each in said), gate(out).passed


def rows() -> Iterator[list[object]]:
    for model in MODELS:
        fitted, noisy, clean = (
            np.sum([verdict(model, n, labels or LABELS[n], held_out) for n in LABELS], axis=0)
            for labels, held_out in ((None, False), (None, True), ("truth", True))
        )
        yield [model, *fitted, *noisy, clean[0]]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = ("Model", "In-sample: told", "gate passes", "Out-of-sample: told", "gate passes")
    print_table(f"Of {len(LABELS)} sets", (*header, "The same, clean: told"), rows())
