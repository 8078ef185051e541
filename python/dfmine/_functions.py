"""Defines a method and a module function for each SQL function, from its description in the library.

`python/tests/test_stubs.py` generates the type stubs from the signatures that this module creates.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any

from dfmine import _calls, _native
from dfmine._interface import Interface
from dfmine._result import Result

if TYPE_CHECKING:
    from dfmine._native import FunctionDescription

ANNOTATIONS_BY_KIND = {
    "column": "str | int | Expression",
    "columns": "str | int | Expression | Iterable[str | int | Expression]",
    "integer": "int",
    "number": "float",
    "constant": "object",
    "relation": "Data",
    "condition": "str | Expression",
    "score": "str | Expression",
}


class Functions(Interface):
    pass


def define_method(
    description: FunctionDescription, input_parameter: Parameter, plan_call: Callable[..., Result]
) -> None:
    def call_function(self: Functions, data: Any, /, *values: Any, **options: Any) -> Result:
        if values:
            example = f", as in {description['options'][0]['name']}=..." if description["options"] else ""
            raise TypeError(f"{description['name']}: the options must be named{example}, but {values[0]!r} has no name")
        options = {name: value for name, value in options.items() if value is not None}
        return plan_call(self._select_runner([data, *options.values()]), description, data, options)

    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY), input_parameter]
    parameters += [create_parameter(option["name"], option["kind"]) for option in description["options"]]
    call_function.__signature__ = Signature(parameters, return_annotation="Result")
    call_function.__name__ = call_function.__qualname__ = description["name"]
    call_function.__doc__ = format_docstring(description)
    setattr(Functions, description["name"], call_function)


@cache
def create_parameter(name: str, kind: str) -> Parameter:
    """Most options occur in many functions, so the cache shortens the import."""
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=f"{ANNOTATIONS_BY_KIND[kind]} | None")


def format_docstring(description: FunctionDescription) -> str:
    sections = {
        "Options": [f"{option['name']}: {option['meaning']}" for option in description["options"]],
        "Columns": [f"{name}: {meaning}" for name, meaning in description["columns"]],
        "Example in SQL": description["example"].splitlines(),
    }
    paragraphs = ["\n    ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(filter(None, [description["summary"], description["details"], *paragraphs]))


def define_module_functions() -> list[str]:
    """As in the module `random`, the functions are the methods of one instance. Returns their names."""
    for function in _native.describe_mining_functions():
        data = Parameter("data", Parameter.POSITIONAL_ONLY, annotation="Data")
        define_method(function, data, _calls.call_mining_function)
    for reader in _native.describe_readers():
        path = Parameter("path", Parameter.POSITIONAL_ONLY, annotation="str | PathLike[str]")
        define_method(reader, path, _calls.call_reader)

    instance = Functions()
    names = [name for name in dir(instance) if not name.startswith("_")]
    globals().update({name: getattr(instance, name) for name in names})
    return names


__all__ = define_module_functions()  # noqa: PLE0605
