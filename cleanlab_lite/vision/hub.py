"""Model folders from the Hugging Face hub, kept in its own cache."""

from pathlib import Path

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError

from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress


def fetch(hub_id: str, filename: str, progress: Progress) -> Path:
    """A cached file needs no network. `hub_id` may end in `@revision`."""
    repository, _, pinned = hub_id.partition("@")
    revision = pinned or None
    try:
        cached = try_to_load_from_cache(repository, filename, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        with progress.task(f"Downloading {repository}/{filename}"):
            # One try to reach the hub, since the download would retry for half a minute.
            address = hf_hub_url(repository, filename, revision=revision)
            get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT)
            return Path(hf_hub_download(repository, filename, revision=revision))
    except HFValidationError:
        raise InputError(f"'{hub_id}' is no hub id. Write it as hf-hub:owner/name.") from None
    except RemoteEntryNotFoundError:
        raise InputError(
            f"The Hugging Face hub has no {filename} for {repository}. "
            "Choose a timm model that is published as safetensors."
        ) from None
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise InputError(
            f"Cannot download {repository} from the Hugging Face hub ({type(error).__name__}). "
            "Check the name and the network. Or fetch its config.json and model.safetensors "
            "elsewhere, and give their folder as --backbone."
        ) from error
