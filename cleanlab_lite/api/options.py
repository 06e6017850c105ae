"""Give a function a keyword argument for each field of some settings classes."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from cleanlab_lite.errors import InputError, StoreError
from cleanlab_lite.settings import as_path, as_paths

Function = TypeVar("Function", bound=Callable[..., Any])
Settings = TypeVar("Settings")

_NOT_OPTIONS = ("dest", "label_option", "vote_columns", "may_lack_labels")


def takes(*classes: type, without: Sequence[str] = ()) -> Callable[[Function], Function]:
    """Put the fields of `classes` in place of `**options` in the signature."""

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
            try:
                return function(*arguments, **keywords)
            except StoreError as error:
                raise InputError(error) from None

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
