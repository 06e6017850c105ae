"""Give each caption of a corpus its probability of describing its image."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite.arrays import Floats, blocks, first_equal
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.prepare.text_embedder import NOT_CHECKED, TextEmbedder
from cleanlab_lite.selection.scores import INLIER_CUT, SampleScores
from cleanlab_lite.selection.unlabeled.words import RIGHT_CAPTION, RIGHT_NAME, caption_prob
from cleanlab_lite.tasks.corpus.wording import is_known, own_words, sentences_among, words_of

_BLOCK_ROWS = 1 << 15
_SAMPLE = 1000  # Images that each caption is tried on, to see whether it can fit any.


@dataclass(frozen=True)
class CheckedCaptions:
    """`prob` follows `index.readable`, and is NaN where there is no caption that can be judged."""

    prob: Floats
    found: int
    warnings: list[str]

    @classmethod
    def of(cls, data: PreparedData) -> "CheckedCaptions":
        every, embedder = data.index.samples.captions, data.text_embedder
        captions = [every.texts[row] for row in data.index.readable.rows]
        prob, warnings = np.full(len(captions), np.nan), [*every.warnings]
        sentences, has_caption = sentences_among(captions), np.array([*map(bool, captions)])
        if sentences and embedder and embedder.model:
            words = sorted({word for each in sentences.values() for word in words_of(each)})
            known = embedder.model.known_words(words)
            english = {row: each for row, each in sentences.items() if is_known(each, known)}
            fits = _fits_as_meant(data, embedder, english)
            prob[has_caption] = caption_prob(fits[has_caption])
        elif sentences and not embedder and data.model.text_model != "none":
            warnings.append(f"{NOT_CHECKED} That takes a pretrained backbone.")
        if 2 * np.sum(prob < INLIER_CUT) > has_caption.sum():
            warnings.append(
                f"Most captions, from {every.origin}, do not describe their images. Check whether "
                "they have slipped by a row. If they are no captions, give --caption-column none."
            )
        return cls(prob, int(has_caption.sum()), warnings)

    def add_to(self, scores: SampleScores) -> SampleScores:
        counts = {"found": self.found, "checked": int(np.sum(~np.isnan(self.prob)))}
        return replace(
            scores,
            caption_prob=self.prob,
            details=scores.details | {"captions": counts},
            warnings=scores.warnings + self.warnings,
        )


def _fits_as_meant(data: PreparedData, embedder: TextEmbedder, captions: dict[int, str]) -> Floats:
    """A trigger word, or a phrase such as "best quality", lowers the fit of a right caption.

    So a caption counts with or without the words that many others share, whichever fits better. A
    template has nothing else, and is judged only if it fits most of the images that have it.
    """
    own, rows_with = own_words(captions), defaultdict[str, list[int]](list)
    shortened = {row: text for row, text in own.items() if text}
    fits = np.fmax(_fits(data, embedder, captions), _fits(data, embedder, shortened))
    for row in own.keys() - shortened.keys():
        rows_with[captions[row]].append(row)
    for rows in rows_with.values():
        if not np.median(fits[rows]) > RIGHT_NAME:
            fits[rows] = np.nan
    return fits


def _fits(data: PreparedData, embedder: TextEmbedder, captions: dict[int, str]) -> Floats:
    """Each readable row's fit, or NaN. Duplicates share an image, so only their captions differ.

    A vague caption, such as "my summer holiday", fits its own image no better than a wrong one
    does. So one that says less than a usual subject must fit some image well, or it gets NaN.
    """
    first = first_equal(data.index.readable.duplicates.tolist())
    rows, fits = np.array([*captions], int), np.full(len(first), np.nan)
    for block in blocks(len(rows), _BLOCK_ROWS):
        images = embedder.scaled(embedder.images(first[rows[block]]))
        texts = embedder.centred([captions[row] for row in rows[block].tolist()])
        own = np.vecdot(images, texts)
        best = np.maximum(own, (texts @ images[:_SAMPLE].T).max(axis=1))
        fits[rows[block]] = np.where(
            embedder.is_specific(texts) | (best > RIGHT_CAPTION), own, np.nan
        )
    return fits
