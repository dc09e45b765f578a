"""One line of progress, in a terminal or a notebook, that shows only when there is a wait."""

import sys
from threading import Event, Thread
from time import monotonic
from typing import Any, Self

from tqdm import tqdm

_DELAY_SECONDS, _REFRESH_SECONDS = 1.5, 0.2  # Matters of taste: shorter waits show nothing.


class Progress:
    """`wanted` is True or False, or None to show it only where a person is watching.

    A thread of its own draws the line, so the clock runs on through stages that report nothing.
    """

    def __init__(self, wanted: bool | None) -> None:
        in_notebook = "ipykernel" in sys.modules
        # Notebooks paint standard error red.
        self._file = sys.stdout if in_notebook else sys.stderr
        self.enabled = (in_notebook or sys.stderr.isatty()) if wanted is None else wanted
        self._ended, self._thread = Event(), Thread(target=self._draw, daemon=True)
        self.stage("Working")

    def __enter__(self) -> Self:
        if self.enabled:
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        if self.enabled:
            self._thread.join()

    def stage(self, title: str) -> None:
        self._state: tuple[str, float, int, int] = title, monotonic(), 0, 0

    def report(self, done: int, total: int) -> None:
        self._state = *self._state[:2], done, total

    def _draw(self) -> None:
        if self._ended.wait(_DELAY_SECONDS):
            return
        options: dict[str, Any] = {"bar_format": "{desc}", "leave": False, "file": self._file}
        with tqdm(desc=self._line(), **options) as line:
            while not self._ended.wait(_REFRESH_SECONDS):
                line.set_description_str(self._line())

    def _line(self) -> str:
        title, start, done, total = self._state
        layout = (
            "{desc}: {percentage:3.0f}% {elapsed}<{remaining}" if total else "{desc}: {elapsed}"
        )
        return tqdm.format_meter(done, total, monotonic() - start, prefix=title, bar_format=layout)
