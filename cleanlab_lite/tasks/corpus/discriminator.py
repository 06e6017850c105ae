"""Set `filter` up for the ILFB paper's scorer: the discriminator of a DCGAN."""

from dataclasses import asdict, replace

import numpy as np

from cleanlab_lite.arrays import Ints, Pixels
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.pixel_memmap import decode_to_memmap
from cleanlab_lite.images.stats import GREY_SPREAD
from cleanlab_lite.report.summary import versions
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.prepare.indexing import index_images
from cleanlab_lite.settings import GAN_IMAGE_SIZES
from cleanlab_lite.storage import GAN_FILES, GENERATOR, GRID, REPORT_FILES, claim_output
from cleanlab_lite.vision.runtime import choose_runtime
from cleanlab_lite.vision.training import dcgan
from cleanlab_lite.vision.training.checkpoints import Checkpoints, as_safetensors

_GENERATOR_FORMAT_VERSION = 1


def prepare_pixels(samples: Samples, run: Run) -> PreparedData:
    runtime, size = choose_runtime(run.model), run.model.image_size or GAN_IMAGE_SIZES[0]
    claim_output(run.out, REPORT_FILES + GAN_FILES)
    images = WholeImages(samples, run.progress, PixelUse(size))
    pixels = decode_to_memmap(images, size, run.progress)
    index = index_images(images, runtime, run)
    rows = index.readable.rows
    model = replace(run.model, pretrained=False, image_size=size, tune="full")
    return PreparedData(index, runtime, model, pixels=pixels.subset(rows))


def thumbs_of(data: PreparedData) -> Pixels:
    return data.images.stats()["thumb"][data.index.readable.rows]


def make_gan(
    data: PreparedData, run: Run, steps: int | None, known: Ints | None, decisions: Decisions
) -> dcgan.GanLearner:
    assert data.pixels is not None
    steps, seed = steps or dcgan.STEPS, run.selection.seed
    channels = 1 if np.ptp(thumbs_of(data), axis=3).max() <= GREY_SPREAD else 3
    inputs = (data.index.readable.contents, data.model.image_size, steps, asdict(run.selection))
    examples = None if known is None else known.tolist()
    saved = Checkpoints(run.out, *inputs, sorted(decisions.items()), versions(), examples)
    return dcgan.GanLearner(data.pixels, channels, steps, data.runtime, seed, saved, run.progress)


def gan_files(gan: dcgan.GanLearner) -> dict[str, bytes]:
    shape = {"side": gan.pixels.image_size, "channels": gan.channels, "latent": dcgan.LATENT}
    header = {"format_version": _GENERATOR_FORMAT_VERSION, **shape}
    generator = as_safetensors(gan.weights, {key: str(value) for key, value in header.items()})
    return {GENERATOR: generator} | {GRID.format(n): grid for n, grid in enumerate(gan.grids)}
