"""Converts the arguments of a function to a plan, according to the function's description."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from dfmine import _inputs, _native
from dfmine._errors import InvalidQueryError
from dfmine._expression import Expression, expr, list_columns, to_column_operand
from dfmine._result import Result
from dfmine._runner import Runner
from dfmine._values import convert_scalar

if TYPE_CHECKING:
    from dfmine._native import FunctionDescription


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


# pandas, Polars, NumPy and SciPy objects are iterable.
Data: TypeAlias = str | os.PathLike[str] | ArrowStream | Iterable[Any]

# The option that names a list of whole baskets, sequences or graphs, by the column that holds their patterns.
LIST_OPTIONS_BY_PATTERN_COLUMN = {"items": "items", "pattern": "sequence", "edges": "edges"}


@dataclass
class MiningCall:
    """The argument of `_native.Session.call_mining_function`."""

    function_name: str
    input: _native.Plan
    relations: list[tuple[str, _native.Plan]] = field(default_factory=list)
    operands: list[tuple[str, list[object]]] = field(default_factory=list)
    scores: list[tuple[str, str | Expression]] = field(default_factory=list)
    conditions: list[tuple[str, Expression]] = field(default_factory=list)


def normalize_table_name(name: str) -> str:
    """SQL converts an unquoted name to lower case. Any other name needs quotes, and keeps its case."""
    return name.lower() if name.isidentifier() else name


def plan_table(runner: Runner, data: Data) -> _native.Plan:
    if isinstance(data, Result):
        return data._plan
    if isinstance(data, str):
        return runner.run_query(runner.session.open_table(normalize_table_name(data)))
    if isinstance(data, os.PathLike):
        return runner.run_query(runner.session.open_path(os.fsdecode(data)))
    return _inputs.convert_rows(data).to_plan()


def call_table_function(runner: Runner, function_name: str, arguments: Iterable[object]) -> Result:
    query = runner.session.call_table_function(function_name, list(map(convert_scalar, arguments)))
    return Result(runner, runner.run_query(query))


def call_reader(runner: Runner, reader: FunctionDescription, path: Any, options: dict[str, Any]) -> Result:
    arguments = [os.fsdecode(path), *(part for option in options.items() for part in option)]
    return call_table_function(runner, reader["name"], arguments)


def call_mining_function(runner: Runner, function: FunctionDescription, data: Data, options: dict[str, Any]) -> Result:
    kinds = get_option_kinds(function)
    relations = {name: plan_table(runner, options[name]) for name in options if kinds.get(name) == "relation"}
    column_options = {name: value for name, value in options.items() if kinds.get(name) in ("column", "columns")}

    source = convert_input(runner, data, column_options, accepts_flags="flags" in kinds)
    if isinstance(source, _inputs.Transactions):
        options = describe_transactions(function, options, relations.get("patterns"))
        source = source.to_rows(has_ids="id" in options or "graph" in options).to_plan()
    elif function["name"] == "assoc_rules" and not column_options:
        reject_mined_itemsets(source.column_names)

    call = MiningCall(function["name"], source, list(relations.items()))
    for name, value in options.items():
        add_option(call, name, kinds.get(name), value)
    return Result(runner, runner.run_query(runner.session.call_mining_function(call)))


def get_option_kinds(function: FunctionDescription) -> dict[str, str]:
    return {option["name"]: option["kind"] for option in function["options"]}


def is_wildcard(value: object) -> bool:
    return isinstance(value, str) and value == "*"


def add_option(call: MiningCall, name: str, kind: str | None, value: Any) -> None:
    match kind:
        case "relation":
            pass
        case "column" | "columns":
            column_names = call.input.column_names
            call.operands.append((name, [to_column_operand(column, column_names) for column in list_columns(value)]))
        case "score":
            column_names = [column for _, plan in call.relations for column in plan.column_names]
            call.scores.append((name, to_column_operand(value, column_names)))
        case "condition":
            call.conditions.append((name, value if isinstance(value, Expression) else expr(value)))
        case None:
            # The library reports the unknown option, and suggests a similar name.
            call.operands.append((name, []))
        case _:
            call.operands.append((name, [value if isinstance(value, Expression) else convert_scalar(value)]))


def convert_input(
    runner: Runner, data: Data, column_options: dict[str, Any], accepts_flags: bool
) -> _native.Plan | _inputs.Transactions:
    if isinstance(data, Result | str | os.PathLike):
        return plan_table(runner, data)
    has_flags = column_options.keys() == {"flags"} and is_wildcard(column_options["flags"])
    may_be_one_hot = accepts_flags and (has_flags or not column_options)
    one_hot = _inputs.convert_one_hot_frame(data, has_text_labels=has_flags) if may_be_one_hot else None
    converted = one_hot or _inputs.convert_data(data, has_named_columns=bool(column_options))
    return converted.to_plan() if isinstance(converted, _native.Rows) else converted


def describe_transactions(
    function: FunctionDescription, options: dict[str, Any], patterns: _native.Plan | None
) -> dict[str, Any]:
    """Returns `options` with the format of `Transactions.to_rows`."""
    kinds = get_option_kinds(function)
    options = dict(options)
    if is_wildcard(options.get("flags")):
        del options["flags"]
    list_options = [name for name in LIST_OPTIONS_BY_PATTERN_COLUMN.values() if name in kinds]
    list_option = select_list_option(patterns) if patterns else next(iter(list_options), None)
    if list_option and not options.keys() & list_options:
        options[list_option] = _inputs.ITEMS_COLUMN
    if options.get("with_ids") or "id" in dict(function["columns"]):
        options.setdefault("graph" if list_option == "edges" else "id", "id")
    return options


def select_list_option(patterns: _native.Plan) -> str:
    """Returns the option for the transactions that can contain `patterns`."""
    depths = dict(zip(patterns.column_names, patterns.list_depths, strict=True))
    if "antecedent" in depths:
        return "sequence" if depths["antecedent"] == 2 else "items"
    options = (option for column, option in reversed(LIST_OPTIONS_BY_PATTERN_COLUMN.items()) if column in depths)
    return next(options, "items")


def reject_mined_itemsets(column_names: list[str]) -> None:
    """mlxtend derives rules from a table of itemsets. Here its rows would be mined as baskets."""
    for name in ("items", "itemsets"):
        if name in column_names and "support" in column_names:
            raise InvalidQueryError(
                f"assoc_rules: the input has the columns {name} and support, like a table of mined itemsets; pass the "
                f"baskets instead. To mine these rows as baskets, pass items={name!r}"
            )
