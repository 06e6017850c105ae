"""Model folders from the Hugging Face hub, kept in its own cache."""

from pathlib import Path
from typing import Any

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError
from tqdm import tqdm

from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Advance, Progress

_MB = 1_000_000
_BACKBONE_ADVICE = (
    "fetch its config.json and model.safetensors elsewhere, and give their folder as --backbone"
)


def fetch(hub_id: str, filename: str, progress: Progress, advice: str = _BACKBONE_ADVICE) -> Path:
    """Download a file, unless it is cached. `hub_id` may end in `@revision`."""
    repository, _, pinned = hub_id.partition("@")
    revision = pinned or None
    try:
        cached = try_to_load_from_cache(repository, filename, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        # One try to reach the hub, since the download would retry for half a minute.
        address = hf_hub_url(repository, filename, revision=revision)
        size = get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT).size or 0
        with progress.task(f"Downloading {repository}/{filename}", size // _MB, "MB") as advance:
            bar = _bar_class(advance)
            return Path(hf_hub_download(repository, filename, revision=revision, tqdm_class=bar))
    except HFValidationError:
        raise InputError(f"'{hub_id}' is no hub id. Write it as hf-hub:owner/name.") from None
    except RemoteEntryNotFoundError:
        raise InputError(
            f"The Hugging Face hub has no {filename} for {repository}. "
            f"Choose a model that is published as safetensors, or {advice}."
        ) from None
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise InputError(
            f"Cannot download {repository} from the Hugging Face hub ({type(error).__name__}). "
            f"Check the name and the network. Or {advice}."
        ) from error


def _bar_class(advance: Advance) -> type[Any]:
    """A progress bar for the hub's client, which passes whole megabytes on to `advance`."""

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, **options: Any) -> None:
            super().__init__(disable=True)
            self._bytes = 0
            self.update(options.get("initial", 0))

        def update(self, count: float | None = 1) -> None:
            before, self._bytes = self._bytes, self._bytes + int(count or 0)
            advance(self._bytes // _MB - before // _MB)

    return Bar
