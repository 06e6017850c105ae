"""The entry point: the list of commands, and how errors become exit codes."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from cleanlab_lite import ranks
from cleanlab_lite.errors import InputError, StoreError
from ilfb import learning, reports
from ilfb.options import Command, expand
from ilfb.terminal import Terminal

BAD_INPUT = 2

_OBJECTS_PER_COLLECTION = 100_000
"""torch's import and a large set's rows make many lasting objects, which Python's default of 700
would search again and again."""

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_REFUSED = (
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.EEXIST),
    *(errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EBADMSG),
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_FIRST_FOR_FILTER = "out about like keep"
_COMMANDS: list[tuple[str, Command, str]] = [
    ("demo", learning.demo, "out"),
    ("scan", learning.scan, "out label_column group_column predictions backbone image_size"),
    ("filter", learning.filter_corpus, _FIRST_FOR_FILTER),
    ("review", reports.review, "port"),
    ("audit", reports.audit, "size"),
    ("export", reports.export, "format on_suspect split select"),
    ("gate", reports.gate, "baseline update_baseline max_suspect_rate"),
    ("train", learning.train, "out report label_column eval compare on_suspect"),
    ("predict", learning.predict, "out"),
    ("cache", reports.cache, "clear"),
]
"""Each command, with the options that most people need."""
for name, command, first in _COMMANDS:
    app.command(name)(expand(command, first.split()))
app.command("gan", short_help="Another name for filter.")(
    expand(learning.filter_corpus, _FIRST_FOR_FILTER.split())
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ilfb {version('cleanlab-lite')} (cleanlab-lite)")
        raise typer.Exit


@app.callback()
def ilfb(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Find the bad samples in an image data set, and train well despite them.

    Try `ilfb demo`. On your own data, run scan, then review, then export.
    """


def _on_lost_rank(*_: object) -> None:
    raise InputError(ranks.LOST)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # They would fight with ours.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Collecting torch's objects would delay the exit by a second.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if "TORCHELASTIC_RUN_ID" in os.environ:  # When one rank fails, torchrun ends the others so.
        signal.signal(signal.SIGTERM, _on_lost_rank)
    try:
        app(windows_expand_args=False)  # DATA may be a pattern, which must stay one word.
    except (InputError, StoreError) as error:
        message = str(error)
    except OSError as error:
        if error.errno not in _FULL + _REFUSED:
            raise
        advice = (
            "Free some space, or move the output with -o and the cache with ILFB_CACHE."
            if error.errno in _FULL
            else "Check that path and its permissions."
        )
        message = f"{error.filename or 'Cannot write'}: {error.strerror}. {advice}"
    Terminal().error(message)
    sys.exit(BAD_INPUT)
