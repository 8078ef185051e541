"""Runs queries on one thread, for the scripts whose arguments are DATA [DFMINE].

Times are the operator's `search_time`, which leaves out start-up and loading. On one thread it includes the
work of the operators above, so it covers a filter that was not pushed.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

DATA = Path(sys.argv[1])
DFMINE = sys.argv[2] if len(sys.argv) > 2 else "target/release/dfmine"
MILLISECONDS_PER_UNIT = {"ns": 1e-6, "µs": 1e-3, "ms": 1.0, "s": 1e3}
TIMEOUT_SECONDS = 120


def run_dfmine(script: str) -> list[dict[str, Any]]:
    command = [DFMINE, "--threads", "1", "--format", "ndjson", "-c", script]
    output = subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS)
    return [json.loads(line) for line in output.splitlines()]


def measure_milliseconds(setup_sql: str, queries: list[str], pushdown: bool = True, run_count: int = 2) -> list[float]:
    """Returns the shortest search time of each query. The queries alternate, so that a slow period affects all."""
    script = "".join(f"EXPLAIN ANALYZE {query};" for query in queries) * run_count
    plans = str(run_dfmine(f"{setup_sql} SET mining.pushdown = {pushdown}; {script}"))
    times = [
        float(number) * MILLISECONDS_PER_UNIT[unit] for number, unit in re.findall(r"search_time=([\d.]+)(\w+)", plans)
    ]
    return [min(times[index :: len(queries)]) for index in range(len(queries))]
