"""The lazy result of a function or a SQL query."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from dfmine import _native
from dfmine._expression import Expression, expr, list_columns, to_column_operand
from dfmine._preview import compute_preview
from dfmine._runner import Runner
from dfmine._table import Table

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


class Result:
    """A query that has been planned but not run.

    `filter`, `sort`, `limit` and `select` return a new result, and are pushed into the search. Each method that
    returns or writes rows runs the query again; `collect` keeps them. Displaying a result shows a preview.
    """

    def __init__(self, runner: Runner, plan: _native.Plan) -> None:
        self._runner = runner
        self._plan = plan

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._plan.column_names

    def filter(self, condition: str | Expression, /, *parameters: object, **named_parameters: object) -> Result:
        """Keeps the rows that satisfy a SQL condition: `filter("lift > $1 AND array_has(consequent, $2)", 2, item)`."""
        if parameters or named_parameters or not isinstance(condition, Expression):
            condition = expr(condition, *parameters, **named_parameters)  # type: ignore[arg-type]
        return self._derive_result(self._runner.session.filter(self._plan, condition))

    def sort(
        self, *by: str | Expression | Iterable[str | Expression], descending: bool | Sequence[bool] = False
    ) -> Result:
        """Sorts by columns or expressions, with NULL last. `descending` may have one value for each of them."""
        keys = self._convert_columns("sort", by)
        directions = list(descending) if isinstance(descending, Iterable) else [descending] * len(keys)
        if len(directions) != len(keys):
            raise ValueError(f"descending has {len(directions)} values; expected one for each of {len(keys)} columns")
        return self._derive_result(self._runner.session.sort(self._plan, list(zip(keys, directions, strict=True))))

    def limit(self, row_count: int, offset: int = 0) -> Result:
        """Keeps up to `row_count` rows after the first `offset`. After `sort`, it can replace a threshold."""
        if min(operator.index(row_count), operator.index(offset)) < 0:
            raise ValueError(f"row_count is {row_count} and offset is {offset}; expected both to be at least 0")
        return self._derive_result(self._runner.session.limit(self._plan, row_count, offset))

    def select(self, *columns: str | Expression | Iterable[str | Expression]) -> Result:
        """Keeps these columns or expressions; `"*"` is all columns. The search does not compute the other columns."""
        return self._derive_result(self._runner.session.select(self._plan, self._convert_columns("select", columns)))

    def explain(self, analyze: bool = False) -> str:
        """Returns the plan, which shows what is pushed into the search. `analyze` runs the query and adds metrics."""
        rows = self._derive_result(self._runner.session.explain(self._plan, analyze)).to_dicts()
        return "\n".join(f"{row['plan_type']}:\n{row['plan'].rstrip()}" for row in rows)

    def count_rows(self) -> int:
        """Runs the query, and returns the number of its rows without keeping them."""
        return self._runner.run_query(self._runner.session.count_rows(self._plan))

    def collect(self) -> Table:
        """Runs the query, and returns all of its rows. They must fit within the memory limit."""
        return Table(self._runner.run_query(self._runner.session.collect(self._plan)))

    def to_pandas(self) -> pandas.DataFrame:
        """Runs the query, and returns a pandas frame, in which an itemset or another list is a tuple."""
        return self.collect().to_pandas()

    def to_polars(self) -> polars.DataFrame:
        """Runs the query, and returns a Polars frame."""
        return self.collect().to_polars()

    def to_arrow(self) -> pyarrow.Table:
        """Runs the query, and returns a pyarrow table."""
        return self.collect().to_arrow()

    def to_dicts(self) -> list[dict[str, Any]]:
        """Runs the query, and returns a dict for each row. It needs no other library."""
        return self.collect().to_dicts()

    def iter_batches(self) -> Iterator[Table]:
        """Runs the query, and yields its rows as it finds them. Dropping the iterator cancels the search."""
        return (Table(rows) for rows in self._iter_rows())

    def write_parquet(self, path: str | os.PathLike[str]) -> int:
        """Streams the rows to a file, or to a directory if `path` has no extension, and returns their number.

        A failed query leaves the target unchanged.
        """
        return self._runner.run_query(self._runner.session.write_parquet(self._plan, os.fspath(path)))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        template = self._runner.run_query(self._runner.session.compute_schema(self._plan))
        return _native.export_stream(template, self._iter_rows())

    def __repr__(self) -> str:
        return compute_preview(self._runner, self._plan).to_text()

    def _repr_html_(self) -> str:
        return compute_preview(self._runner, self._plan).to_html()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # With both formats from here, IPython does not run the query for each.
        preview = compute_preview(self._runner, self._plan)
        return {"text/plain": preview.to_text(), "text/html": preview.to_html()}

    def _iter_rows(self) -> Iterator[_native.Rows]:
        """As a generator, it starts the query only when the first batch is requested."""
        yield from self._runner.iter_outputs(self._runner.session.stream(self._plan))

    def _derive_result(self, query: _native.Query) -> Result:
        return Result(self._runner, self._runner.run_query(query))

    def _convert_columns(self, method_name: str, arguments: Sequence[object]) -> list[str | Expression]:
        columns = [column for entry in arguments for column in list_columns(entry)]
        if not columns:
            raise TypeError(f"{method_name} has no arguments; expected at least one column")
        column_names = self.columns
        operands = [to_column_operand(column, column_names) for column in columns]
        return [column for operand in operands for column in (column_names if operand == "*" else [operand])]
