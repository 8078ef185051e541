"""A session with its own tables, settings and limits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from dfmine._calls import Data, normalize_table_name, plan_table
from dfmine._functions import Functions
from dfmine._runner import Runner

MAX_THREAD_COUNT = 1024


class Session(Functions):
    """Holds tables and settings, and has each function of the module as a method. Threads can share a session.

    Args:
        threads: The number of threads of each query. The default is the number of cores.
        memory_limit: The memory for all queries, in bytes or as text such as "2g". The default is 60% of the
            machine's or the container's memory.
        cluster: The address of a scheduler, such as "df://host:50050". Queries then run on its executors.
        settings: Values for `set_option`.
        progress: Whether a long query shows its progress in a notebook or on a terminal.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        memory_limit: int | str | None = None,
        cluster: str | None = None,
        settings: Mapping[str, object] | None = None,
        progress: bool = True,
    ) -> None:
        if threads is not None and not 1 <= threads <= MAX_THREAD_COUNT:
            raise ValueError(f"threads is {threads}; expected an integer from 1 to {MAX_THREAD_COUNT}")
        self._runner = Runner(threads, None if memory_limit is None else str(memory_limit), progress)
        if cluster is not None:
            self._runner.run_query(self._runner.session.connect_cluster(cluster))
        for name, value in (settings or {}).items():
            self.set_option(name, value)

    def register_table(self, name: str, data: Data) -> None:
        """Makes `data` readable as `name`, in SQL and as the input of a function. It replaces a table of that name."""
        plan = plan_table(self._runner, data)
        self._runner.run_query(self._runner.session.create_view(normalize_table_name(name), plan))

    def set_option(self, name: str, value: object) -> None:
        """Changes a setting such as "mining.pushdown", as `SET` does."""
        text = str(value).lower() if isinstance(value, bool) else str(value)
        self._runner.run_query(self._runner.session.set_option(name, text))

    def _select_runner(self, arguments: Iterable[object] = ()) -> Runner:
        return self._runner
