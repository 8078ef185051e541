"""Fast, exact mining of itemsets, association rules, sequences and subgraphs.

    rules = dfmine.assoc_rules(sales, id="order_id", item="product", min_support=0.01)
    rules.filter("lift > 2").sort("leverage", descending=True).limit(20).to_pandas()

Each SQL function is a function of this module and a method of `Session`, and returns a lazy `Result`.
"""

from dfmine import _functions, _native
from dfmine._errors import Error, ExecutionError, InvalidQueryError, MemoryLimitError, MiningWarning
from dfmine._expression import Expression, expr
from dfmine._functions import *
from dfmine._result import Result
from dfmine._session import Session
from dfmine._table import Table

__version__: str = _native.VERSION

__all__ = [
    "Error",
    "ExecutionError",
    "Expression",
    "InvalidQueryError",
    "MemoryLimitError",
    "MiningWarning",
    "Result",
    "Session",
    "Table",
    "expr",
]
__all__ += _functions.__all__
