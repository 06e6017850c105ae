"""The script that a user would write without ilfb. benchmarks/speed.py times it.

python benchmarks/peer_scan.py FOLDER SIDE DEVICE FLAGGED.txt
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize
from timm.data import create_transform
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from cleanlab_lite.progress import SILENT
from cleanlab_lite.vision.backbone import find_backbone

if __name__ == "__main__":
    folder, image_size, device, flagged = sys.argv[1:]
    model = find_backbone("dinov2-small", True, SILENT).build(int(image_size)).eval().to(device)
    data = ImageFolder(
        folder, create_transform(int(image_size), interpolation="bicubic", crop_pct=1.0)
    )
    loader = DataLoader(data, batch_size=64, num_workers=min(os.cpu_count() or 1, 8))
    with torch.inference_mode():
        features = np.concatenate([model(x.to(device)).cpu().numpy().copy() for x, _ in loader])
    head, labels = LogisticRegression(C=3, max_iter=300), np.array(data.targets)
    probs = cross_val_predict(head, normalize(features), labels, cv=5, method="predict_proba")
    rows = np.flatnonzero(find_label_issues(labels, probs, n_jobs=1))
    Path(flagged).write_text("\n".join(Path(data.samples[row][0]).name for row in rows))
