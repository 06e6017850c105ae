"""The first look at a set: its pixels become features or a pack, and its copies are found."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data import copies, mapped
from cleanlab_lite.data.cohort import Cohort, content_order, linked, same_value
from cleanlab_lite.data.embeddings import read_embeddings
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.pack import Pack, pack_images
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.data.stream import sha256
from cleanlab_lite.data.survey import Survey
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import DEFAULT_BACKBONE, Network, Tune
from cleanlab_lite.vision.backbone import Backbone, find_backbone
from cleanlab_lite.vision.features import Embedder
from cleanlab_lite.vision.neighbours import nearest
from cleanlab_lite.vision.runtime import Runtime, choose_runtime


@dataclass(frozen=True)
class Look:
    """`features` and `pack` follow the cohort's rows. There is a `pack` if a network is trained."""

    survey: Survey
    runtime: Runtime
    features: Floats | None = None
    pack: Pack | None = None
    embedder: Embedder | None = None
    sides: tuple[int, ...] = ()
    warnings: list[str] = field(default_factory=list)

    @property
    def tune(self) -> Tune:
        return "head" if self.pack is None else "full"

    def record(self, network: Network) -> dict[str, Any]:
        """The network's settings, as they turned out."""
        return asdict(network) | {
            "backbone": self.embedder and network.backbone,
            "pretrained": bool(self.embedder and self.embedder.backbone.weights),
            "image_size": self.sides[0] if self.sides else None,
            "tune": self.tune,
            "device": str(self.runtime.device),
        }


def open_network(network: Network, progress: Progress) -> Embedder:
    """Find the device and the backbone, so that a wrong choice fails before any long work."""
    runtime = choose_runtime(network.device)
    backbone = find_backbone(network.backbone, network.pretrained, progress)
    if network.tune == "head" and not backbone.weights:
        raise InputError(
            f"--tune head needs pretrained weights, and {backbone.name} has none here. "
            "Use --tune full."
        )
    return Embedder(backbone, runtime, progress, network.batch_size)


def look_at_images(images: Images, embedder: Embedder, network: Network, seed: int) -> Look:
    backbone: Backbone = embedder.backbone
    sides = (network.image_size,) if network.image_size else backbone.sides
    whole = network.tune == "full" or not backbone.weights
    images.require_mostly_sound()
    tried = images.sound()
    features = embedder.embed(images, tried, sides[0]) if backbone.weights else None
    pack = pack_images(images, sides[0], embedder.progress) if whole else None
    survey = survey_images(images, embedder.runtime, seed, embedder.progress)
    rows = survey.cohort.rows
    unused = not whole and (network.epochs or network.lr)
    return Look(
        survey,
        embedder.runtime,
        None if features is None else mapped.take(features, np.searchsorted(tried, rows)),
        None if pack is None else pack.subset(rows),
        embedder,
        sides,
        ["--epochs and --lr apply to --tune full. A head needs neither."] if unused else [],
    )


def look_at_embeddings(
    samples: Samples, path: Path, network: Network, seed: int, progress: Progress
) -> Look:
    """The images are used too, for copies and the page, if any can be found."""
    chosen = network.backbone != DEFAULT_BACKBONE or network.image_size or not network.pretrained
    if chosen or network.tune == "full":
        raise InputError(
            "--embeddings takes the place of a backbone. "
            "Leave out --backbone, --image-size, --no-pretrained and --tune full."
        )
    runtime, array = choose_runtime(network.device), read_embeddings(path, len(samples))
    named = any(location is not None for location in samples.locations())
    images = Images(samples, progress) if named else None
    warnings = []
    if images and len(images.sound()):
        survey = survey_images(images, runtime, seed, progress)
    else:
        warnings = ["No image file was found, so only the features were judged."] if named else []
        contents = [sha256(row.tobytes()) for row in np.asarray(array)]
        rows = content_order(contents, samples.labels, seed)
        cohort = _cohort(samples, rows, [contents[row] for row in rows], [], seed)
        survey = Survey(samples, None, cohort)
    return Look(survey, runtime, mapped.take(array, survey.cohort.rows), warnings=warnings)


def survey_images(images: Images, runtime: Runtime, seed: int, progress: Progress) -> Survey:
    traits, samples = images.traits(), images.samples
    images.require_mostly_sound()
    rows = images.sound()
    rows = rows[content_order(images.digests(rows), [samples.labels[row] for row in rows], seed)]
    with progress.task("Finding copies"):
        distinct = np.sort(np.unique(images.first[rows], return_index=True)[1])
        thumbs, each = traits["thumb"][rows[distinct]], np.arange(len(distinct))
        lookalikes = nearest(copies.signatures(thumbs), each, copies.NEIGHBOURS, each, runtime)
        pairs = distinct[copies.copy_pairs(thumbs, *lookalikes)]
    return Survey(samples, images, _cohort(samples, rows, images.digests(rows), [pairs], seed))


def _cohort(
    samples: Samples, rows: Ints, contents: list[str], pairs: list[Ints], seed: int
) -> Cohort:
    same_picture = linked(len(rows), same_value(contents), *pairs)
    return Cohort.of(rows, contents, same_picture, [samples.groups[row] for row in rows], seed)
