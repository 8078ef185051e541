"""Computes and formats the start of a result, which may be endless, for `repr` and for notebooks."""

from __future__ import annotations

import html
import time
from contextlib import closing
from dataclasses import dataclass

from dfmine import _native
from dfmine._errors import Error
from dfmine._runner import Runner
from dfmine._table import Table

TIMEOUT_SECONDS = 3
MAX_ROWS = 100_000
MAX_BYTES = 64 << 20
MAX_PAGE_ROWS = 200

# The page has its own style sheet and script, which must not apply to the notebook.
FRAME_TEMPLATE = (
    '<iframe title="dfmine result" srcdoc="{page}" style="width: 100%; height: 600px; border: 0; background: #fff" '
    'onload="const page = this.contentDocument.documentElement; '
    "new ResizeObserver(() => this.style.height = page.offsetHeight + 1 + 'px').observe(page)\"></iframe>"
)
PAGE_STYLE = "<style>body { margin: 12px auto } .rows { max-height: 360px }</style>"


@dataclass
class Preview:
    plan: _native.Plan
    # `None` if the query failed, or returned nothing within the timeout.
    rows: _native.Rows | None
    # Empty if `rows` is the whole result.
    message: str = ""

    def to_text(self) -> str:
        table = "" if self.rows is None else repr(Table(self.rows))
        return "\n".join(filter(None, [table, self.message]))

    def to_html(self) -> str:
        paragraph = self.message and f'<p style="white-space: pre-wrap">{html.escape(self.message)}</p>'
        if self.rows is None:
            return paragraph
        page = self.plan.render_html(self.rows, MAX_PAGE_ROWS) + PAGE_STYLE
        return paragraph + FRAME_TEMPLATE.format(page=html.escape(page))


def compute_preview(runner: Runner, plan: _native.Plan) -> Preview:
    """An error becomes the message, because a notebook would show its traceback once for each format."""
    batches: list[_native.Rows] = []
    try:
        is_complete = read_first_batches(runner, plan, batches)
    except Error as error:
        return Preview(plan, None, f"{type(error).__name__}: {error}")

    if batches:
        rows = batches[0].concat(batches[1:])
        message = f"This preview stopped after {rows.row_count:,} rows; to_pandas() and collect() compute all rows."
        return Preview(plan, rows, "" if is_complete else message)
    message = (
        f"This preview found no row within {TIMEOUT_SECONDS} s; to_pandas() and collect() wait for the result. "
        f"Its columns are {plan.column_names}."
    )
    return Preview(plan, None, message)


def read_first_batches(runner: Runner, plan: _native.Plan, batches: list[_native.Rows]) -> bool:
    """Appends to `batches` until a limit is reached, and returns whether they are the whole result."""
    row_count = 0
    memory_size = 0
    try:
        with closing(runner.iter_outputs(runner.session.stream(plan), time.monotonic() + TIMEOUT_SECONDS)) as outputs:
            for batch in outputs:
                if row_count >= MAX_ROWS or memory_size >= MAX_BYTES:
                    return False
                batches.append(batch)
                row_count += batch.row_count
                memory_size += batch.memory_size
    except TimeoutError:
        return False
    if not batches:
        batches.append(runner.run_query(runner.session.compute_schema(plan)))
    return True
