"""Converts between pandas and Arrow. It does not need pyarrow, which pandas does not require."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pandas as pd

from dfmine._matrices import MatrixCells, convert_array, find_nonzero_indices
from dfmine._native import Column, Rows
from dfmine._values import convert_values

# Since pandas 3, a frame copies a column before it modifies it if another series shares that column.
HAS_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
ARROW_TIME_UNITS = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}
SAMPLE_ROW_COUNT = 100


def convert_frame(frame: pd.DataFrame) -> Rows:
    """Each named level of the index becomes a column, unless a column has that name."""
    columns = [(str(label), convert_series(series)) for label, series in frame.items()]
    names = {name for name, _ in columns}
    index_columns = [
        (str(name), convert_series(pd.Series(frame.index.get_level_values(level))))
        for level, name in enumerate(frame.index.names)
        if name is not None and str(name) not in names
    ]
    return Rows(index_columns + columns, len(index_columns))


def convert_series(series: pd.Series) -> Column:
    dtype = series.dtype
    array: Any = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        # The codes are copied, because a later change could make them invalid as indices.
        codes = convert_numpy_column(array.codes.copy(), array.codes < 0, series)
        return Column.from_dictionary(codes, convert_series(pd.Series(dtype.categories)))
    if isinstance(dtype, pd.SparseDtype):
        return convert_series(pd.Series(np.asarray(array)))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        import pyarrow

        return Rows.from_stream(pyarrow.table({"": pyarrow.array(array)}).__arrow_c_stream__()).get_column(0)
    if isinstance(dtype, pd.DatetimeTZDtype):
        integers = convert_numpy_column(array.asi8, array.isna(), series)
        return integers.cast(f'Timestamp({ARROW_TIME_UNITS[dtype.unit]}, Some("{format_time_zone(dtype.tz)}"))')
    if isinstance(array, pd.arrays.BooleanArray | pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        return convert_numpy_column(series.to_numpy(dtype.type, na_value=0), array.isna(), series)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM" and dtype.itemsize <= 8:
        is_null = array.isna() if dtype.kind in "fmM" else None
        return convert_numpy_column(series.to_numpy(), is_null, series)

    values = np.asarray(array, dtype=object).tolist()
    try:
        return convert_values(values)
    except (TypeError, ValueError):
        # A column without an Arrow type, such as one of lists and scalars, must not fail a call that does not use it.
        texts = series.astype(object).map(
            lambda value: str(value).encode(errors="backslashreplace"), na_action="ignore"
        )
        return convert_values(texts.tolist()).cast("Utf8")


def convert_numpy_column(values: np.ndarray, is_null: np.ndarray | None, series: pd.Series) -> Column:
    """`values` may be a view of `series`. A later change to the frame must not change a lazy result."""
    column = convert_array(values, series.copy(deep=False)) if HAS_COPY_ON_WRITE else convert_array(values.copy())
    return column.set_nulls(convert_array(is_null)) if is_null is not None and is_null.any() else column


def format_time_zone(time_zone: Any) -> str:
    """Returns the name or the offset of `time_zone`, or `UTC` if it has neither."""
    name = getattr(time_zone, "key", None) or getattr(time_zone, "zone", None)
    offset = datetime.time(tzinfo=time_zone).strftime("%z")
    return name or (f"{offset[:3]}:{offset[3:5]}" if offset.strip("+0") else "UTC")


def convert_one_hot_frame(frame: pd.DataFrame, labels: list[Any]) -> Column | None:
    """Returns the `labels` of the columns that are set in each row, or `None` if `frame` is not one-hot.

    One list column is much faster to plan and to scan than thousands of Boolean columns.
    """
    dtypes = set(frame.dtypes)
    if not dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        return None
    if len(dtypes) == 1 and isinstance(frame.dtypes.iloc[0], np.dtype):
        matrix = frame.to_numpy()
        if not MatrixCells.from_dense(matrix[:SAMPLE_ROW_COUNT]).is_one_hot():
            return None
        cells = MatrixCells.from_dense(matrix)
    else:
        columns = [find_column_cells(series) for _, series in frame.items()]
        row_indices = [indices for indices, _ in columns]
        column_indices = np.repeat(np.arange(len(columns)), list(map(len, row_indices)))
        values = np.concatenate([values for _, values in columns])
        cells = MatrixCells(np.concatenate(row_indices), column_indices, values)
    return cells.to_lists(len(frame), convert_values(labels)) if cells.is_one_hot() else None


def find_column_cells(series: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Returns the row indices and the values of the cells that are neither zero nor missing."""
    array: Any = series.array
    if isinstance(array, pd.arrays.SparseArray) and (pd.isna(array.fill_value) or not array.fill_value):
        indices = find_nonzero_indices(array.sp_values)
        return array.sp_index.to_int_index().indices[indices], array.sp_values[indices]
    values = series.to_numpy(np.float64, na_value=0)
    indices = np.flatnonzero(values)
    return indices, values[indices]


def create_frame(rows: Rows) -> pd.DataFrame:
    columns = {name: create_array(rows.get_column(index)) for index, name in enumerate(rows.column_names)}
    return pd.DataFrame(columns, copy=False)


def create_array(column: Column) -> Any:
    if column.numpy_type is None:
        objects = column.to_list()
        return np.fromiter(objects, object, len(objects))

    values = np.frombuffer(column.to_bytearray(), column.numpy_type)
    if (nulls := column.find_nulls()) is not None:
        is_null = np.frombuffer(nulls.to_bytearray(), bool)
        if values.dtype.kind == "b":
            return pd.arrays.BooleanArray(values, is_null)
        if values.dtype.kind in "iu":
            return pd.arrays.IntegerArray(values, is_null)
        values[is_null] = np.nan if values.dtype.kind == "f" else "NaT"
    return values if column.time_zone is None else pd.DatetimeIndex(values, tz="UTC").tz_convert(column.time_zone)
