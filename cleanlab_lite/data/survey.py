"""All that is known of a set before any label is judged."""

from dataclasses import dataclass

from cleanlab_lite.data.cohort import Cohort
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.samples import Samples


@dataclass(frozen=True)
class Survey:
    """`images` is None where the user's own features stand in for them."""

    samples: Samples
    images: Images | None
    cohort: Cohort

    @property
    def labels(self) -> list[str | None]:
        """The label of each row of the cohort."""
        return [self.samples.labels[row] for row in self.cohort.rows]

    @property
    def splits(self) -> list[str | None]:
        return [self.samples.splits[row] for row in self.cohort.rows]
