"""ilfb filter, also called gan: say what to keep of an unlabeled corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.commands.result import Result
from cleanlab_lite.commands.scan import run_scan
from cleanlab_lite.errors import InputError
from cleanlab_lite.run import Run
from cleanlab_lite.settings import GAN_IMAGE_SIZES, CorpusConfig, ModelConfig, SelectionConfig


def run_filter(run: Run, corpus: CorpusConfig, decisions: Sequence[Path] | None = None) -> Result:
    _check_options(run.model, run.selection, corpus)
    return run_scan(replace(run, corpus=corpus), decisions)


def _check_options(model: ModelConfig, selection: SelectionConfig, corpus: CorpusConfig) -> None:
    if model.embeddings and corpus.like:
        raise InputError("--embeddings has no features for the images of --like. Give only one.")
    has_backbone = corpus.scorer == "features" and model.needs_images
    if corpus.about and not (has_backbone and model.text_model != "none"):
        raise InputError(
            "--about is read by the text model, beside a backbone. Leave out --text-model none, "
            "--embeddings and --scorer discriminator."
        )
    if corpus.scorer == "features":
        return
    if selection.keep is None:
        raise InputError("--scorer discriminator needs --keep, the share to keep, such as 0.8.")
    if model.embeddings or model.backbone != ModelConfig.backbone:
        raise InputError(
            "--scorer discriminator works on pixels. Leave out --backbone and --embeddings."
        )
    if model.image_size not in (None, *GAN_IMAGE_SIZES):
        raise InputError(f"The DCGAN takes an --image-size of 32 or 64, not {model.image_size}.")
