"""One line of progress, in a terminal or a notebook, that shows only when there is a wait."""

import sys
from typing import Any, Self

from tqdm import tqdm

_DELAY_SECONDS = 1.5  # A matter of taste: shorter waits show no bar.


class Progress:
    """`wanted` is True or False, or None to show it only where a person is watching."""

    def __init__(self, wanted: bool | None) -> None:
        in_notebook = "ipykernel" in sys.modules
        # Notebooks paint standard error red.
        self._file = sys.stdout if in_notebook else sys.stderr
        self.enabled = (in_notebook or sys.stderr.isatty()) if wanted is None else wanted
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def compiling(self) -> None:
        self._open("Compiling this kind of model (once; it is kept on disk)", 0, "{desc}")

    def stage(self, title: str) -> None:
        self._open(title, _DELAY_SECONDS, "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}")

    def report(self, done: int, total: int) -> None:
        if bar := self._bar:
            bar.total = total
            bar.update(done - bar.n)

    def _open(self, title: str, delay: float, layout: str) -> None:
        self._close()
        if self.enabled:
            self._bar = tqdm(
                desc=title, total=1, delay=delay, bar_format=layout, leave=False, file=self._file
            )

    def _close(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.close()
