"""Rows that have been computed."""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING, Any

from dfmine import _native

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

MAX_TEXT_ROWS = 20


class Table:
    """Rows in memory, from `Result.collect` or `Result.iter_batches`. Any function accepts them as a table."""

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._rows.column_names

    def __len__(self) -> int:
        return self._rows.row_count

    def to_pandas(self) -> pandas.DataFrame:
        """Returns a pandas frame, in which an itemset or another list is a tuple."""
        from dfmine import _pandas

        return _pandas.create_frame(self._rows)

    def to_polars(self) -> polars.DataFrame:
        """Returns a Polars frame."""
        import polars

        return polars.DataFrame(self)

    def to_arrow(self) -> pyarrow.Table:
        """Returns a pyarrow table that shares the memory of these rows."""
        import pyarrow

        return pyarrow.table(self)

    def to_dicts(self) -> list[dict[str, Any]]:
        """Returns a dict for each row, in which a list is a tuple. It needs no other library."""
        names = self.columns
        columns = [self._rows.get_column(index).to_list() for index in range(len(names))]
        return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]

    def __getstate__(self) -> bytes:
        return self._rows.to_ipc()

    def __setstate__(self, state: bytes) -> None:
        self._rows = _native.Rows.from_ipc(state)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.export_stream(self._rows, iter([self._rows]))

    def __repr__(self) -> str:
        return self._rows.render_text(MAX_TEXT_ROWS, shutil.get_terminal_size((100, 24)).columns)
