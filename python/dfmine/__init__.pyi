# Generated from the descriptions of the SQL functions by `UPDATE_STUBS=1 pytest -k stubs`.
from dfmine._errors import Error as Error
from dfmine._errors import ExecutionError as ExecutionError
from dfmine._errors import InvalidQueryError as InvalidQueryError
from dfmine._errors import MemoryLimitError as MemoryLimitError
from dfmine._errors import MiningWarning as MiningWarning
from dfmine._expression import Expression as Expression
from dfmine._expression import expr as expr
from dfmine._functions import *
from dfmine._result import Result as Result
from dfmine._session import Session as Session
from dfmine._table import Table as Table

__version__: str
