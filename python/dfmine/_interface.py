"""The methods that `Session` and the module share, apart from those that are generated."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from dfmine._calls import Data, call_table_function, normalize_table_name, plan_table
from dfmine._expression import convert_parameters
from dfmine._native import Column, Plan, Rows
from dfmine._result import Result
from dfmine._runner import Runner, get_default_runner


class Interface:
    def _select_runner(self, arguments: Iterable[object] = ()) -> Runner:
        """A function of the module runs in the session of its first `Result`, or else in the default session."""
        runners = (argument._runner for argument in arguments if isinstance(argument, Result))
        return next(runners, None) or get_default_runner()

    def execute_sql(
        self, sql: str, /, parameters: Sequence[object] | Mapping[str, object] = (), **tables: Data
    ) -> Result:
        """Plans one SQL query, or runs one other statement.

        `$1` in `sql` is the first element of the list `parameters`, and `$name` is an entry of the dict. Each other
        keyword argument is a table that only this statement can read.

        The result of `COPY` or `INSERT` has the number of written rows in its column `count`. That of a statement
        such as `CREATE TABLE` has no rows.
        """
        runner = self._select_runner(tables.values())
        plans = {name: plan_table(runner, data) for name, data in tables.items()}
        plans = {normalize_table_name(name): plan for name, plan in plans.items()} | plans
        output = runner.run_query(runner.session.execute_sql(sql, convert_parameters(parameters), plans))
        if isinstance(output, Plan):
            return Result(runner, output)
        return Result(runner, Rows([("count", Column.from_integers([] if output is None else [output]))], 0).to_plan())

    def open_table(self, data: Data, /) -> Result:
        """Returns a data frame, a path or a table of the session as a lazy result, for example to filter an input."""
        runner = self._select_runner([data])
        return Result(runner, plan_table(runner, data))

    def demo_shop(self, order_count: int, seed: int | None = None) -> Result:
        """Generates the order lines of a grocery store, for examples that need no data file."""
        arguments = [order_count] if seed is None else [order_count, seed]
        return call_table_function(self._select_runner(), "demo_shop", arguments)
