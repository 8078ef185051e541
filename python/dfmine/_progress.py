"""The progress line of a long query, in a notebook or on a terminal."""

from __future__ import annotations

import shutil
import sys
import time
from typing import Any

from dfmine._native import Query

DISPLAY_DELAY_SECONDS = 1.0
UPDATE_INTERVAL_SECONDS = 0.25


class ProgressLine:
    """Appears after `DISPLAY_DELAY_SECONDS`. It writes nothing to a pipe or a file."""

    def __init__(self) -> None:
        self.start_time = time.monotonic()
        self.next_update_time = self.start_time + DISPLAY_DELAY_SECONDS
        self.display_handle: Any = None
        self.terminal_line_length = 0

    def update(self, query: Query) -> None:
        now = time.monotonic()
        if now < self.next_update_time:
            return
        self.next_update_time = now + UPDATE_INTERVAL_SECONDS
        elapsed = f"{now - self.start_time:.0f}s"
        if is_in_notebook():
            self.write_to_notebook(f"{elapsed} {query.format_progress('interrupt the kernel to stop')}")
        elif sys.stderr is not None and sys.stderr.isatty():
            self.write_to_terminal(f"{elapsed} {query.format_progress('Ctrl-C stops')}")

    def clear(self) -> None:
        if self.display_handle is not None:
            self.write_to_notebook("")
        if self.terminal_line_length:
            self.write_to_terminal("")

    def write_to_notebook(self, text: str) -> None:
        from IPython.display import display

        if self.display_handle is None:
            self.display_handle = display({"text/plain": text}, raw=True, display_id=True)
        else:
            self.display_handle.update({"text/plain": text}, raw=True)

    def write_to_terminal(self, text: str) -> None:
        # A carriage return cannot overwrite a line that has wrapped.
        text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:{self.terminal_line_length}}\r", end="", file=sys.stderr, flush=True)
        self.terminal_line_length = len(text)


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
