"""Set `gan` up for either of its scorers: a backbone's features, or a DCGAN on the pixels."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data.copies import signatures
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.pack import pack_images
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.summary import versions
from cleanlab_lite.settings import DEFAULT_BACKBONE, Network, Scoring, Selection
from cleanlab_lite.storage import GENERATOR, GRID, claim_output
from cleanlab_lite.vision import dcgan
from cleanlab_lite.vision.checkpoints import Checkpoints, as_safetensors
from cleanlab_lite.vision.runtime import choose_runtime
from cleanlab_lite.workflows.look import (
    Look,
    look_at_embeddings,
    look_at_images,
    open_network,
    survey_images,
)

_GENERATOR_FORMAT_VERSION = 1
_GREY_SPREAD = 2


def check_options(
    network: Network, selection: Selection, scoring: Scoring, embeddings: Path | None
) -> None:
    if embeddings and scoring.like:
        raise InputError("--embeddings has no features for the images of --like. Give only one.")
    if scoring.scorer == "features":
        return
    if selection.keep is None:
        raise InputError("--scorer discriminator needs --keep, the share to keep, such as 0.8.")
    if embeddings or network.backbone != DEFAULT_BACKBONE:
        raise InputError(
            "--scorer discriminator works on pixels. Leave out --backbone and --embeddings."
        )
    if network.image_size not in (None, *dcgan.SIDES):
        raise InputError(f"The DCGAN takes an --image-size of 32 or 64, not {network.image_size}.")


def look_at_corpus(
    samples: Samples,
    likes: Images | None,
    out: Path,
    network: Network,
    scoring: Scoring,
    embeddings: Path | None,
    seed: int,
    progress: Progress,
) -> tuple[Look, Floats]:
    """Also gives vectors to compare images by: the cohort's, then those of the sound `likes`."""
    if likes:
        likes.traits()  # Finds what cannot be decoded.
        likes.require_mostly_sound()
    if scoring.scorer == "discriminator":
        runtime, side = choose_runtime(network.device), network.image_size or dcgan.SIDES[0]
        claim_output(out)
        images = Images(samples, progress)
        pack = pack_images(images, side, progress)
        survey = survey_images(images, runtime, seed, progress)
        thumbs = [images.traits()["thumb"][survey.cohort.rows]]
        thumbs += [likes.traits()["thumb"][likes.sound()]] if likes else []
        look = Look(survey, runtime, pack=pack.subset(survey.cohort.rows), sides=(side,))
        return look, signatures(np.concatenate(thumbs))
    if embeddings:
        claim_output(out)
        look = look_at_embeddings(samples, embeddings, network, seed, progress)
    else:
        embedder = open_network(network, progress)
        if not embedder.backbone.weights:
            raise InputError(
                f"--scorer features needs pretrained weights, and {network.backbone} has none "
                "here. Use another --backbone, or --scorer discriminator."
            )
        claim_output(out)
        look = look_at_images(Images(samples, progress), embedder, network, seed)
    assert look.features is not None
    if likes and look.embedder:
        known = look.embedder.embed(likes, likes.sound(), look.sides[0])
        return look, np.concatenate([look.features, known])
    return look, look.features


def prepare_gan(
    look: Look,
    selection: Selection,
    scoring: Scoring,
    known: Ints | None,
    out: Path,
    progress: Progress,
) -> dcgan.Gan:
    assert look.pack is not None and look.survey.images
    cohort, steps = look.survey.cohort, scoring.steps or dcgan.STEPS
    thumbs = look.survey.images.traits()["thumb"][cohort.rows]
    channels = 1 if np.ptp(thumbs, axis=3).max() <= _GREY_SPREAD else 3
    run = (cohort.contents, look.sides, steps, asdict(selection), versions())
    checkpoints = Checkpoints(out, *run, None if known is None else known.tolist())
    return dcgan.Gan(
        look.pack, channels, steps, look.runtime, selection.seed, checkpoints, progress
    )


def gan_files(gan: dcgan.Gan) -> dict[str, bytes]:
    shape = {"side": gan.pack.side, "channels": gan.channels, "latent": dcgan.LATENT}
    header = {"format_version": _GENERATOR_FORMAT_VERSION, **shape}
    generator = as_safetensors(gan.weights, {key: str(value) for key, value in header.items()})
    return {GENERATOR: generator} | {GRID.format(n): grid for n, grid in enumerate(gan.grids)}
