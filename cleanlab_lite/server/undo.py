"""The steps that the pages have taken, so that each page can take back its own."""

from collections.abc import Sequence

from cleanlab_lite.decisions.editor import Edit, Editor


class UndoLog:
    """An image that anyone has decided on since a step is left alone when that step is undone."""

    def __init__(self) -> None:
        self._steps: dict[int, list[tuple[Edit, int | None]]] = {}
        """Each step's edits, with the step that had last touched each image before."""
        self._latest: dict[str, int | None] = {}
        self._count = 0

    def record(self, edits: Sequence[Edit]) -> int:
        """Returns the step's number."""
        self._count += 1
        self._steps[self._count] = [(edit, self._latest.get(edit.after.id)) for edit in edits]
        self._latest |= {edit.after.id: self._count for edit in edits}
        return self._count

    def undo(self, step: int, editor: Editor) -> int:
        """Returns how many of the step's images are left alone."""
        edits = self._steps.get(step, [])
        own = {e.after.id: (e, earlier) for e, earlier in edits if self._latest[e.after.id] == step}
        undone = editor.swap([(edit.after, edit.before) for edit, _ in own.values()])
        self._latest |= {name: earlier for name, (_, earlier) in own.items()}
        self._steps.pop(step, None)
        return len(edits) - len(undone)
