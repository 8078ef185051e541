"""Converts Python values to an Arrow column, whose type it infers from them."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any

from dfmine._native import Column

MAX_DECIMAL_DIGITS = 38
MAX_EXACT_FLOAT = 2**53

# A value belongs to the first entry that matches: `bool` is an `int`, and `str` is a `Sequence`.
BASE_TYPES: list[type] = [
    NoneType,
    bool,
    int,
    float,
    str,
    bytes,
    datetime.datetime,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    Decimal,
    Mapping,
    Sequence,
    AbstractSet,
    object,
]


def convert_scalar(value: object) -> Column:
    """Returns a column with one row. Unlike in a column of data, NaN is not a missing value."""
    return Column.from_floats([value]) if isinstance(value, float) else convert_values([value])


def convert_values(values: list[Any]) -> Column:
    """`None`, NaN and pandas' `NA` and `NaT` become NULL. Scalars of several types become strings."""
    exact_types = set(map(type, values))
    if any(map(is_library_type, exact_types)):
        values = list(map(convert_library_value, values))
        exact_types = set(map(type, values))
    if any(issubclass(exact_type, float | Decimal) for exact_type in exact_types):
        # Only NaN differs from itself.
        values = [None if value != value else value for value in values]  # noqa: PLR0124
        exact_types = set(map(type, values))
    types = {next(base for base in BASE_TYPES if issubclass(exact_type, base)) for exact_type in exact_types}
    types.discard(NoneType)

    if not types:
        return Column.from_nulls(len(values))
    if types == {str}:
        return Column.from_strings(values)
    if types <= {Sequence, AbstractSet}:
        return convert_lists(values, AbstractSet in types)
    if types == {Mapping}:
        return convert_mappings(values)
    if types & {Sequence, AbstractSet, Mapping}:
        type_names = ", ".join(sorted(exact_type.__name__ for exact_type in exact_types))
        raise TypeError(f"the values mix the types {type_names}; expected only scalars, only lists or only dicts")
    return convert_numbers(values, types) or convert_other_scalars(values, types)


def is_library_type(value_type: type) -> bool:
    return hasattr(value_type, "tolist") or value_type.__name__ in ("NAType", "NaTType")


def convert_library_value(value: Any) -> Any:
    """Converts a scalar or an array of NumPy or pandas to built-in types."""
    if not is_library_type(type(value)):
        return value
    if not hasattr(value, "tolist"):
        return None
    # With a unit of nanoseconds, `tolist` would return integers.
    unit_type = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(getattr(getattr(value, "dtype", None), "kind", ""))
    return (value.astype(unit_type) if unit_type else value).tolist()


def convert_lists(values: list[Any], has_sets: bool = False) -> Column:
    lists = [() if value is None else value for value in values]
    if has_sets:
        # The order of a set depends on its hashes, and an itemset is compared as a list in ascending order.
        lists = [sort_elements(value) if isinstance(value, AbstractSet) else value for value in lists]
    elements = convert_values(list(chain.from_iterable(lists)))
    return copy_nulls(values, Column.from_lists(Column.from_integers(list(map(len, lists))), elements))


def sort_elements(elements: AbstractSet[Any]) -> list[Any]:
    try:
        return sorted(elements)
    except TypeError:
        return sorted(elements, key=str)


def convert_mappings(values: list[Any]) -> Column:
    fields = convert_records([{} if value is None else value for value in values])
    if not fields:
        raise ValueError("the dicts are empty; expected at least one key")
    return copy_nulls(values, Column.from_fields(fields))


def convert_records(records: Sequence[Mapping[Any, Any]]) -> list[tuple[str, Column]]:
    """Returns a name and a column for each key that occurs in `records`."""
    keys = dict.fromkeys(chain.from_iterable(records))
    return [(str(key), convert_values([record.get(key) for record in records])) for key in keys]


def copy_nulls(values: list[Any], column: Column) -> Column:
    return column.set_nulls(Column.from_booleans([value is None for value in values])) if None in values else column


def convert_numbers(values: list[Any], types: set[type]) -> Column | None:
    """Returns `None` unless one numeric type represents all `values` exactly."""
    if types == {bool}:
        return Column.from_booleans(values)
    if types <= {bool, int}:
        try:
            return Column.from_integers(values)
        except OverflowError:
            return convert_decimals(values)
    if types <= {int, Decimal}:
        return convert_decimals(values)
    if types <= {int, float} and all(abs(value) <= MAX_EXACT_FLOAT for value in values if isinstance(value, int)):
        return Column.from_floats(values)
    return None


def convert_decimals(values: list[Any]) -> Column | None:
    texts = [None if value is None else format(Decimal(value), "f") for value in values]
    parts = [text.lstrip("-").partition(".") for text in texts if text is not None]
    scale = max(len(fraction) for _, _, fraction in parts)
    if any(len(whole) + scale > MAX_DECIMAL_DIGITS or not whole.isdigit() for whole, _, _ in parts):
        return None
    return Column.from_strings(texts).cast(f"Decimal128({MAX_DECIMAL_DIGITS}, {scale})")


def convert_other_scalars(values: list[Any], types: set[type]) -> Column:
    if types == {bytes}:
        return Column.from_bytes(values)
    if types == {datetime.timedelta}:
        microsecond = datetime.timedelta(microseconds=1)
        counts = [None if value is None else value // microsecond for value in values]
        return Column.from_integers(counts).cast("Duration(Microsecond)")

    texts = Column.from_strings([None if value is None else format_scalar(value) for value in values])
    if types == {datetime.date}:
        return texts.cast("Date32")
    if types in ({datetime.datetime}, {datetime.time}):
        has_offsets = {value.utcoffset() is not None for value in values if value is not None}
        if types == {datetime.time}:
            return texts.cast("Time64(Microsecond)") if has_offsets == {False} else texts
        if len(has_offsets) == 1:
            time_zone = 'Some("UTC")' if True in has_offsets else "None"
            return texts.cast(f"Timestamp(Microsecond, {time_zone})")
    return texts


def format_scalar(value: object) -> str:
    """Equal numbers, such as the ids 1 and 1.0, have the same text."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
