"""What a user would run on their own features without ilfb. benchmarks/scale.py times it.

python benchmarks/peer_features.py ROWS.parquet FEATURES.npy FLAGGED.npy
"""

import sys

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

if __name__ == "__main__":
    rows, features, flagged = sys.argv[1:]
    labels, head = pd.read_parquet(rows).label.to_numpy(), LogisticRegression(C=3, max_iter=300)
    probs = cross_val_predict(head, normalize(np.load(features)), labels, method="predict_proba")
    np.save(flagged, find_label_issues(labels, probs, n_jobs=1))
