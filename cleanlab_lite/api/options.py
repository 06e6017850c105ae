"""Give a function a keyword argument for each field of some settings classes."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from cleanlab_lite.settings import as_path, as_paths

Function = TypeVar("Function", bound=Callable[..., Any])
Settings = TypeVar("Settings")

_NOT_OPTIONS = ("dest", "label_option", "vote_columns")
_DOCS = {
    "decisions": "A reviewer's files of decisions, which are taken as true. A later file wins.",
    "image_column label_column split_column group_column": "A manifest's columns, where they "
    "cannot be guessed. Rows of one group share a fold.",
    "annotator_column": "Who gave each label, if a row is one vote. `label_column` may instead "
    "list a column for each annotator.",
    "multi_label": "Whether labels are lists of tags, where that is in doubt.",
    "image_root": "Where a manifest's paths start, if not at its own folder.",
    "backbone image_size pretrained device": "The network, its input size in pixels, whether it "
    "loads weights, and where it runs.",
    "text_model": 'The CLIP model that reads the class names, or "none".',
    "class_names": "A CSV of `label,name`, which gives words for labels such as 3.",
    "precision": '"auto" takes the quickest engine, such as int8 on a CPU. Or "float32".',
    "embeddings": "A file or an array of features (n_samples, n_features), for the backbone's.",
    "pred_probs": "A file or an array of out-of-sample probabilities (n_samples, n_classes), with "
    "the classes in sorted order.",
    "tune epochs lr batch_size": '"head" fits on frozen features. "full" trains the network.',
    "method keep rounds seed": '"rlvi" infers the noise rate. "ilfb" keeps the share `keep` that '
    "has the lowest loss.",
    "folds": "The number of cross-validation folds.",
    "threshold": "The inlier probability below which a row is a suspect.",
    "on_suspect": "What to do with a suspect.",
    "drop keep_issue": 'Lists of issue kinds, such as "blurry", whose default is overridden.',
    "eval eval_label_column compare": "A set to measure accuracy on, and whether to train on the "
    "uncleaned data as well.",
    "scorer steps": '"features" fits a density. "discriminator" trains a DCGAN for `steps` updates '
    "a round.",
    "like": "A few images that are known to be wanted.",
    "format": "The format to write, where the name of `dest` does not tell.",
    "max_suspect_rate max_unreadable max_leaks": "The gate's limits.",
    "baseline update_baseline": "A file of accepted findings, and whether to write it.",
    "junit": "Where to write JUnit XML too.",
}


def takes(*classes: type, without: Sequence[str] = ()) -> Callable[[Function], Function]:
    """Put the fields of `classes` in place of `**options`, in the signature and the docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {n: p for n, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
        options = {
            name: parameter.replace(kind=parameter.KEYWORD_ONLY)
            for each in classes
            for name, parameter in inspect.signature(each).parameters.items()
            if name not in (*own, *without, *_NOT_OPTIONS)
        }
        signature = signature.replace(parameters=[*own.values(), *options.values()])

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            signature.bind(*arguments, **keywords)
            return function(*arguments, **keywords)

        known = signature.parameters
        entries = (
            f"\n{', '.join(names.split())}\n{textwrap.indent(textwrap.fill(text, 92), '    ')}"
            for names, text in _DOCS.items()
            if names.split()[0] in known
        )
        start, end = (inspect.getdoc(function) or "\n\nReturns").split("\n\nReturns")
        checked.__doc__ = f"{start}{''.join(entries)}\n\nReturns{end}"
        checked.__signature__ = signature  # type: ignore[attr-defined]
        return cast(Function, checked)

    return decorate


def make(kind: Callable[..., Settings], options: Mapping[str, Any], **more: Any) -> Settings:
    """Build `kind` from those of `options` that are its fields. Paths may be given as text."""
    convert = {Path | None: as_path, Sequence[Path] | None: as_paths}
    values = {
        name: convert.get(field.annotation, lambda value: value)(options[name])
        for name, field in inspect.signature(kind).parameters.items()
        if name in options and name not in more
    }
    return kind(**values, **more)
