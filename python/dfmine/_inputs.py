"""Converts the objects that a function accepts as a table.

No library is imported to test for its types: an object of a library can exist only if that library is loaded.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dfmine._native import Column, Rows
from dfmine._values import convert_lists, convert_records, convert_values

ITEMS_COLUMN = "items"


@dataclass
class Transactions:
    """An input that has no column names, and one basket, sequence or graph in each row."""

    items: Column
    # The pandas index of the input, if it has one.
    index: Any = None

    def to_rows(self, has_ids: bool = False) -> Rows:
        """An id is the label in the index, or the row number if there is no index with unique labels."""
        if not has_ids:
            return Rows([(ITEMS_COLUMN, self.items)], 0)
        is_labeled = self.index is not None and self.index.is_unique and self.index.nlevels == 1
        ids = self.index.tolist() if is_labeled else list(range(self.items.row_count))
        return Rows([("id", convert_values(ids)), (ITEMS_COLUMN, self.items)], 0)


def is_instance(value: object, module_name: str, *class_names: str) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, tuple(getattr(module, name, ()) for name in class_names))


def convert_one_hot_frame(data: Any, has_text_labels: bool = False) -> Transactions | None:
    """Returns `None` unless `data` is a pandas frame whose values are all 0, 1 or missing."""
    if not is_instance(data, "pandas", "DataFrame"):
        return None
    from dfmine import _pandas

    labels = [str(label) if has_text_labels or isinstance(label, tuple) else label for label in data.columns.tolist()]
    items = _pandas.convert_one_hot_frame(data, labels)
    return None if items is None else Transactions(items, data.index)


def convert_data(data: Any, has_named_columns: bool = False) -> Rows | Transactions:
    """`has_named_columns` is true if an option refers to a column of `data`."""
    if is_instance(data, "pandas", "DataFrame", "Series"):
        return convert_pandas_data(data, has_named_columns)
    if is_instance(data, "scipy.sparse", "spmatrix", "sparray"):
        from dfmine import _matrices

        return Transactions(_matrices.convert_sparse_matrix(data))
    if is_instance(data, "numpy", "ndarray") and data.ndim == 2 and data.dtype.kind in "biuf":
        from dfmine import _matrices

        return Transactions(_matrices.convert_dense_matrix(data))

    if is_instance(data, "polars", "Series"):
        return Transactions(read_polars_frame(data.to_frame()).get_column(0))
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        return Transactions(read_stream(sys.modules["pyarrow"].table({"": data})).get_column(0))
    if is_instance(data, "polars", "DataFrame", "LazyFrame"):
        return read_polars_frame(data.collect() if is_instance(data, "polars", "LazyFrame") else data)
    if hasattr(data, "__arrow_c_stream__"):
        return read_stream(data)

    if isinstance(data, Mapping):
        return Rows([(str(name), convert_column(name, values)) for name, values in data.items()], 0)
    if isinstance(data, Iterable) and not isinstance(data, bytes):
        values = list(data)
        if values and all(isinstance(value, Mapping) for value in values):
            return Rows(convert_records(values), 0)
        items = convert_values(values) if values else convert_lists([])
        if items.type_name == "List(Boolean)":
            raise ValueError("the lists contain only True and False; for one-hot rows, pass numpy.array(lists)")
        return Transactions(items)
    raise TypeError(
        f"the input has the type {type(data).__name__}; expected a data frame, a path, a list of lists, a sparse "
        "matrix, a Result, or an object with __arrow_c_stream__"
    )


def convert_rows(data: Any) -> Rows:
    converted = convert_data(data)
    return converted.to_rows() if isinstance(converted, Transactions) else converted


def convert_column(name: object, values: Iterable[Any]) -> Column:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"the column {name!r} has the type {type(values).__name__}; expected a list of values")
    return convert_values(list(values))


def convert_pandas_data(data: Any, has_named_columns: bool) -> Rows | Transactions:
    from dfmine import _pandas

    if data.ndim == 2:
        return _pandas.convert_frame(data)
    column = _pandas.convert_series(data)
    # As in the result of `set_index` or `explode`, such an index identifies the basket of each item.
    has_id_index = any(data.index.names) or not data.index.is_unique
    if not has_named_columns and (column.is_list or not has_id_index):
        return Transactions(column, data.index)
    names = [f"id_{level}" if name is None else name for level, name in enumerate(data.index.names)]
    names = ["id"] if names == ["id_0"] else names
    default_name = ITEMS_COLUMN if column.is_list else "item"
    return _pandas.convert_frame(data.rename_axis(names).to_frame(default_name if data.name is None else data.name))


def read_polars_frame(frame: Any) -> Rows:
    """Casts the types that Polars does not export as the Arrow specification defines them."""
    polars = sys.modules["polars"]

    def replace_type(dtype: Any) -> Any:
        if isinstance(dtype, polars.List):
            return polars.List(replace_type(dtype.inner))
        return {"Null": polars.String, "Int128": polars.Decimal(38, 0)}.get(str(dtype), dtype)

    types = {name: replace_type(dtype) for name, dtype in frame.schema.items() if replace_type(dtype) != dtype}
    return read_stream(frame.cast(types) if types else frame)


def read_stream(data: Any) -> Rows:
    return Rows.from_stream(data.__arrow_c_stream__())
