"""SQL expressions and their parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dfmine._errors import InvalidQueryError
from dfmine._native import Column
from dfmine._values import convert_scalar

OPERATOR_CHARACTERS = frozenset("=<>()+*/")


class Expression:
    """A SQL expression with bound parameters. Create one with `expr`."""

    def __init__(self, text: str, parameters: dict[str, Column]) -> None:
        self.text = text
        self.parameters = parameters

    def __repr__(self) -> str:
        return f"expr({self.text!r})"


def expr(sql: str, /, *parameters: object, **named_parameters: object) -> Expression:
    """Returns a SQL expression, which can be passed wherever a string is the name of a column.

    `$1` in `sql` is the first of `parameters`, and `$name` is one of `named_parameters`. The values are bound, so
    they need no quoting: `contrast=expr("region = $1", region)`.
    """
    if not isinstance(sql, str):
        raise TypeError(f"the expression has the type {type(sql).__name__}; expected SQL text such as 'lift > 2'")
    return Expression(sql, convert_parameters(parameters) | convert_parameters(named_parameters))


def convert_parameters(parameters: Sequence[object] | Mapping[str, object]) -> dict[str, Column]:
    """Returns the values by the text that follows `$` in their placeholders."""
    if isinstance(parameters, Mapping):
        return {name: convert_scalar(value) for name, value in parameters.items()}
    if isinstance(parameters, str) or not isinstance(parameters, Sequence):
        raise TypeError(f"parameters has the type {type(parameters).__name__}; expected a list or a dict")
    return {str(number): convert_scalar(value) for number, value in enumerate(parameters, 1)}


def list_columns(value: Any) -> list[object]:
    """Returns the elements of a collection of columns, or else `value` as the only one."""
    # A series is the values of a column, which `to_column_operand` rejects.
    is_collection = isinstance(value, Iterable) and not isinstance(value, str) and type(value).__name__ != "Series"
    return list(value) if is_collection else [value]


def to_column_operand(column: object, column_names: Iterable[str]) -> str | Expression:
    """Returns an expression unchanged, and any other label, such as pandas' `0`, as a column name."""
    if isinstance(column, Expression):
        return column
    if isinstance(column, Iterable) and not isinstance(column, str | tuple):
        raise TypeError(f"the column has the type {type(column).__name__}; expected a name or dfmine.expr(sql)")
    name = str(column)
    if name != "*" and OPERATOR_CHARACTERS & set(name) and name.lower() not in map(str.lower, column_names):
        raise InvalidQueryError(f"there is no column {name!r}; for a SQL expression, pass dfmine.expr({name!r})")
    return name
