"""Waits for queries. The interpreter runs between the polls, so it can raise KeyboardInterrupt at any time."""

from __future__ import annotations

import atexit
import copy
import datetime
import math
import os
import sys
import time
import warnings
from collections.abc import Generator
from types import FrameType
from typing import Any

from dfmine import _native
from dfmine._errors import ExecutionError, MiningWarning
from dfmine._progress import ProgressLine

POLL_INTERVAL = datetime.timedelta(milliseconds=20)
# How long the caller waits for a cancelled query, which then ends in the background.
CANCEL_TIMEOUT = datetime.timedelta(milliseconds=40)
# How long the exit waits for each cancelled query, which may have files to remove or a cluster job to cancel.
EXIT_TIMEOUT = datetime.timedelta(seconds=1)

running_queries: set[_native.Query] = set()
default_runners_by_process_id: dict[int, Runner] = {}
was_forked_during_query = False


class Runner:
    """A session of the library, and the way in which its queries are awaited."""

    def __init__(self, thread_count: int | None = None, memory_limit: str | None = None, progress: bool = True):
        if was_forked_during_query:
            raise ExecutionError(
                "this process was forked while a query was running, and may have inherited its locks; "
                "use the multiprocessing start method 'spawn' or 'forkserver'"
            )
        self.session = _native.Session(thread_count, memory_limit)
        self.shows_progress = progress
        self.emits_notes = True

    def without_notes(self) -> Runner:
        """Returns a runner of the same session that discards the notes of its queries."""
        runner = copy.copy(self)
        runner.emits_notes = False
        return runner

    def run_query(self, query: _native.Query) -> Any:
        """Returns the only output of `query`, or `None` if it has none."""
        outputs = list(self.iter_outputs(query))
        return outputs[0] if outputs else None

    def iter_outputs(self, query: _native.Query, deadline: float = math.inf) -> Generator[Any, None, None]:
        """Closing the generator cancels `query`. It raises TimeoutError when `time.monotonic` reaches `deadline`."""
        try:
            running_queries.add(query)
            while (output := self.wait_for_output(query, deadline)) is not None:
                yield output
        finally:
            query.cancel(CANCEL_TIMEOUT)
            running_queries.discard(query)

    def wait_for_output(self, query: _native.Query, deadline: float) -> Any:
        """Returns `None` after the last output."""
        progress_line = ProgressLine()
        try:
            while time.monotonic() < deadline:
                if (output := query.poll(POLL_INTERVAL)) is not None:
                    return output
                self.emit_notes(query)
                if self.shows_progress:
                    progress_line.update(query)
            raise TimeoutError
        except StopIteration:
            return None
        finally:
            progress_line.clear()
            self.emit_notes(query)

    def emit_notes(self, query: _native.Query) -> None:
        for note in query.take_notes():
            if self.emits_notes:
                warnings.warn(note, MiningWarning, stacklevel=find_caller_level())


def get_default_runner() -> Runner:
    process_id = os.getpid()
    # `setdefault` is atomic, so concurrent callers get the same session.
    return default_runners_by_process_id.get(process_id) or default_runners_by_process_id.setdefault(
        process_id, Runner()
    )


def find_caller_level() -> int:
    """Returns the `stacklevel` of the innermost frame outside this package."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    return level


@atexit.register
def cancel_running_queries() -> None:
    for query in list(running_queries):
        query.cancel(EXIT_TIMEOUT)


def record_fork() -> None:
    global was_forked_during_query
    was_forked_during_query |= bool(running_queries)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=record_fork)
