"""Checks the type stubs against the module. `UPDATE_STUBS=1` regenerates those that list the SQL functions."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import dfmine
from dfmine import _functions

PROJECT_ROOT = Path(__file__).parents[2]
STUB_HEADER = "# Generated from the descriptions of the SQL functions by `UPDATE_STUBS=1 pytest -k stubs`.\n"
FUNCTION_IMPORTS = """\
from collections.abc import Iterable
from os import PathLike

from dfmine._calls import Data
from dfmine._expression import Expression
from dfmine._interface import Interface
from dfmine._result import Result
"""


def format_method(name, method):
    parameters = inspect.signature(method).parameters.values()
    _, data, *options = [f"{parameter.name}: {parameter.annotation}" for parameter in parameters]
    keywords = ["*", *(f"{option} = None" for option in options)] if options else []
    summary = method.__doc__.split("\n")[0]
    return f"    def {name}({', '.join(['self', data, '/', *keywords])}) -> Result:\n        {summary!r}"


def generate_function_stub():
    methods = [format_method(*entry) for entry in vars(_functions.Functions).items() if not entry[0].startswith("_")]
    aliases = [f"{name} = _instance.{name}" for name in _functions.__all__]
    exports = f"__all__ = {_functions.__all__}"
    return [FUNCTION_IMPORTS, exports, "class Functions(Interface):", *methods, "_instance: Functions", *aliases]


def generate_package_stub():
    """A type checker cannot evaluate the `__all__` of `__init__.py`."""
    names = [name for name in dfmine.__all__ if name not in _functions.__all__]
    imports = [f"from {getattr(dfmine, name).__module__} import {name} as {name}" for name in names]
    return [*sorted([*imports, "from dfmine._functions import *"]), "", "__version__: str"]


@pytest.mark.parametrize(
    ("name", "generate"), [("_functions", generate_function_stub), ("__init__", generate_package_stub)]
)
def test_generated_stubs_are_current(name, generate):
    path = PROJECT_ROOT / f"python/dfmine/{name}.pyi"
    command = [sys.executable, "-m", "ruff", "format", "--no-cache", "--stdin-filename", path]
    stub = subprocess.check_output(command, input=STUB_HEADER + "\n".join(generate()), encoding="utf-8")
    if os.environ.get("UPDATE_STUBS"):
        path.write_text(stub, encoding="utf-8")
    assert path.read_text(encoding="utf-8") == stub


def test_stubs_match_the_module():
    modules = ["dfmine._native", "dfmine._functions"]
    command = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", "pyproject.toml", *modules]
    process = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout
