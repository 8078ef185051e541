"""The exceptions and the warning of the package."""


class Error(Exception):
    """The base class of the errors that a query raises."""


class InvalidQueryError(Error, ValueError):
    """The query cannot be planned: for example, a column, a file or an option does not exist."""


class ExecutionError(Error):
    """The query failed while it ran: for example, an id is NULL or a file cannot be written."""


class MemoryLimitError(ExecutionError, MemoryError):
    """The query needs more memory than the `memory_limit` of its session."""


class MiningWarning(UserWarning):
    """A note about a query, such as which columns it inferred as `id` and `item`."""
