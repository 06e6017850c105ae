"""ilfb scan: find the suspect samples of a set."""

from collections.abc import Sequence
from pathlib import Path

from cleanlab_lite import executor
from cleanlab_lite.commands.rescan import LastScan
from cleanlab_lite.commands.result import Result
from cleanlab_lite.decisions.sources import check_files
from cleanlab_lite.formats.reading import read_to_scan
from cleanlab_lite.images.decode import pillow_settings
from cleanlab_lite.run import Run


@pillow_settings()
def run_scan(run: Run, decisions: Sequence[Path] | None = None) -> Result:
    check_files(decisions, run.out)
    last, samples = LastScan(run), None
    if last.had_these_options:
        samples = read_to_scan(run)
        last.note_rows(samples)
        with run.exclusive():
            if result := last.repeat(samples, decisions):
                return result
    from cleanlab_lite.commands import full_scan  # Imported late, since it loads torch.

    samples = full_scan.read_source(run, samples)
    if not last.had_these_options:
        last.note_rows(samples)
    with run.exclusive(), executor.on_cluster(run.model.ray, run.model.device) as cluster:
        if cluster:
            run.progress.note(cluster.description)
        return full_scan.finish_scan(full_scan.prepare_scan(samples, run), run, decisions, last)
