"""The demo set: Fashion-MNIST images, some with a planted wrong label. See NOTICE."""

import csv
from pathlib import Path

MANIFEST = Path(__file__).with_name("fashion-demo.parquet")
PLANTED = Path(__file__).with_name("planted.csv")


def planted_ids() -> set[str]:
    with PLANTED.open(encoding="utf-8", newline="") as file:
        return {line["id"] for line in csv.DictReader(file)}
