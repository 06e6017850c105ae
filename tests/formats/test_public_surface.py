"""Programs written against a release keep working: public_surface.txt may only grow.

Each line of that file is one name that users may rely on. The test collects the same lines from
the running product. To release a new name, add its line.
"""

import inspect
import json
import subprocess
from importlib import import_module
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.main import get_group

import cleanlab_lite
from cleanlab_lite import selection
from ilfb.main import app
from making import SMALL, summary_of

RELEASED = Path(__file__).with_name("public_surface.txt")
DATA = Path(__file__).with_name("v1") / "data.parquet"
METHODS = ("fit", "partial_fit", "predict", "predict_proba", "predict_log_proba", "score")
METHODS += ("decision_function", "transform", "inverse_transform")


def command_line():
    group = get_group(app)
    for name, command in {"": group, **group.commands}.items():
        start = f"ilfb {name}".strip()
        yield f"command {start}"
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield from (f"argument {start} {place} {p.metavar}" for place, p in enumerate(arguments))
        for option in (p for p in command.params if p not in arguments):
            for flag in option.opts + option.secondary_opts:
                yield f"option {start} {flag}{'' if option.is_flag else ' VALUE'}"
            choices = get_args(option.type_descriptor.annotation)
            for choice in (each for each in choices if isinstance(each, str)):
                yield f"choice {start} {option.opts[0]} {choice}"


def parameters(name, function):
    yield f"python {name}"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "keyword" if each.kind == each.KEYWORD_ONLY else place
        need = "required" if each.default is each.empty else "optional"
        yield f"parameter {name} {each.name} {position} {need}"


def attributes(name, value):
    yield from (f"attribute {name} {each}" for each in vars(value) if not each.startswith("_"))


def python_names():
    points = np.random.default_rng(0).normal(size=(60, 2))
    for module in (cleanlab_lite, selection):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            if short in ("InputError", "Result"):  # Callers get these, and do not make them.
                yield f"python {name}"
                continue
            yield from parameters(name, value)
            if hasattr(value, "fit"):
                yield from attributes(name, value().fit(points, points[:, 0] > 0))
                for method in (method for method in METHODS if hasattr(value, method)):
                    yield from parameters(f"{name}.{method}", getattr(value, method))
    result = selection.ilfb(lambda weights: 0, lambda model: np.arange(4.0), 4, keep=0.5)
    yield from attributes("ilfb()", result)
    yield from attributes("ilfb().rounds[0]", result.rounds[0])
    for name in ("vision.small_cnn.SmallCNN", "errors.InputError"):
        module, _, attribute = f"cleanlab_lite.{name}".rpartition(".")
        if hasattr(import_module(module), attribute):
            yield f"python {module}.{attribute}"


def outputs(ilfb):
    printed = {
        "scan": ilfb("scan", DATA, *SMALL, "--json"),
        "gan": ilfb("gan", DATA, *SMALL, "--json"),
        "train": ilfb("train", DATA, *SMALL, "--compare --json"),
        "predict": ilfb("predict ilfb-train", DATA, "--json"),
        "export": ilfb("export ilfb-scan cleaned --json"),
        "gate": ilfb("gate ilfb-scan --json", code=3),
        "audit": ilfb("audit ilfb-scan --json"),
        "cache": ilfb("cache --json"),
    }
    for command, run in printed.items():
        summary = json.loads(run.out)
        yield from (f"json {command} {key}" for key in summary)
        for key in summary.keys() & {"settings", "issues"}:
            yield from (f"json {command} {key}.{inner}" for inner in summary[key])
        for key in summary.keys() & {"rounds", "checks", "confusions"}:
            yield from (f"json {command} {key}[].{n}" for item in summary[key] for n in item)
    for folder in ("ilfb-scan", "ilfb-gan", "ilfb-train"):
        yield from (f"file {path.as_posix()}" for path in Path(folder).glob("[!.]*"))
    for place, field in enumerate(pq.read_schema("ilfb-scan/report.parquet")):
        yield f"column report.parquet {place} {field.name} {field.type}"
    for path in map(
        Path,
        ("ilfb-scan/suspects.csv", "cleaned/changes.csv", "predictions.csv", "ilfb-scan/audit.csv"),
    ):
        yield from (f"column {path.name} {n} {name}" for n, name in enumerate(pd.read_csv(path)))
    result = cleanlab_lite.train(DATA, "model", image_size=112)
    assert result.summary == summary_of("model")
    yield from attributes("train()", result)
    yield from (f"column train().to_pandas() {name}" for name in result.to_pandas())


def exit_codes(ilfb, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    cases = {
        "exit 0 done": ("gate ilfb-scan --max-suspect-rate 1 --max-unreadable 9 --max-leaks 9", 0),
        "exit 2 wrong usage": ("gate ilfb-scan --no-such-option", 2),
        "exit 2 unusable input": ("scan nowhere", 2),
        "exit 3 the gate failed": ("gate ilfb-scan", 3),
    }
    for line, (words, code) in cases.items():
        ilfb(words, code=code)
        yield line
    monkeypatch.setattr(pq, "ParquetFile", lambda *_, **__: interrupt())
    ilfb("gate ilfb-scan", code=130)
    yield "exit 130 interrupted"


def test_the_product_has_exactly_the_released_names(ilfb, monkeypatch):
    today = {*command_line(), *python_names(), *outputs(ilfb), *exit_codes(ilfb, monkeypatch)}
    released = set(RELEASED.read_text().splitlines())
    assert sorted(released - today) == [], "These released names are gone. Bring them back."
    assert sorted(today - released) == [], f"These names are new. Add them to {RELEASED.name}."


def test_no_line_was_ever_taken_off_the_list():
    command = ["git", "log", "--format=", "--patch", "--follow", "--", RELEASED.name]
    log = subprocess.run(command, cwd=RELEASED.parent, capture_output=True, text=True)
    if log.returncode:
        pytest.skip("needs the project's git history")
    ever = {line[1:] for line in log.stdout.splitlines() if line[:1] == "+" and line[:3] != "+++"}
    assert sorted(ever - set(RELEASED.read_text().splitlines())) == []
