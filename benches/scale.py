"""scale.py [PART] [DFMINE]: times large inputs, spilling and a cluster, on generated data.

PART is one of load, spill, cluster and slices. The default is all of them.
The data goes to a temporary directory, or is kept in the directory SCALE_DATA.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

PART = sys.argv[1] if len(sys.argv) > 1 else "all"
DFMINE = str(Path(sys.argv[2] if len(sys.argv) > 2 else "target/release/dfmine").resolve())
COLUMN_OPTIONS = "id => order_id, item => product"
LOG = Path("tasks.log")
SECONDS_PER_UNIT = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}


class RunResult(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def hash_to_fraction(number: str) -> str:
    """Returns SQL that hashes the integer expression `number` to a value from 0 to 1."""
    mixed = f"(({number}) % 2147483647 * 1103515245 % 2147483647)"
    return f"({mixed} * ({mixed} + 12345) % 2147483647 / 2147483647.0)"


def run_dfmine(sql: str, *options: str) -> RunResult:
    """Runs dfmine on `sql`, and exits if it fails."""
    start = time.perf_counter()
    with subprocess.Popen([DFMINE, "--format", "csv", *options, "-c", sql], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {sql}")
    return RunResult(output, time.perf_counter() - start, usage.ru_maxrss / 1024)


def write_order_lines(millions: int) -> str:
    """Orders of ten lines: three from one of 2,000 bundles, and seven of 20,000 products by popularity."""
    path, bundle = f"lines{millions}.parquet", f"floor(2000 * pow({hash_to_fraction('value / 10')}, 2))"
    product = f"""CASE WHEN value % 10 < 3 THEN ({bundle} * 7 + value % 10 * 3001) % 20000
        ELSE floor(20000 * pow({hash_to_fraction("value + 77")}, 3)) END"""
    if not Path(path).exists():
        lines = f"SELECT value / 10 AS order_id, ({product})::INT AS product FROM range({millions}000000)"
        run_dfmine(f"COPY ({lines}) TO '{path}'", "--threads", "1")
    return f"'{path}'"


def build_rules_query(lines: str) -> str:
    return f"""SELECT count(*), sum(count), sum(antecedent_count), sum(array_sum(antecedent) * consequent[1])
        FROM assoc_rules({lines}, {COLUMN_OPTIONS}, min_support => 0.0001, min_confidence => 0.5)"""


def time_loading() -> None:
    print("| Lines | Rules, s | MB | `GROUP BY`, s | MB |")
    for millions in (10, 30, 100):
        lines = write_order_lines(millions)
        grouped = f"SELECT sum(n), sum(m) FROM (SELECT count(*) AS n, max(product) AS m FROM {lines} GROUP BY order_id)"
        best = [min(run_dfmine(sql)[1:] for _ in range(2)) for sql in (build_rules_query(lines), grouped)]
        print(f"| {millions} million |", *(f"{seconds:.2f} | {megabytes:.0f} |" for seconds, megabytes in best))


def time_spilling() -> None:
    lines = write_order_lines(60)
    closed = f"SELECT count(*), sum(count * array_sum(items)) FROM closed_itemsets({lines}, {COLUMN_OPTIONS}, min_support => 0.0001)"
    for name, sql in [("Rules", build_rules_query(lines)), ("Closed itemsets", closed)]:
        in_memory, spilled = run_dfmine(sql), run_dfmine(sql, "--memory-limit", "128m")
        if in_memory.output != spilled.output:
            sys.exit(f"the rows differ: {in_memory.output} and {spilled.output}")
        print(
            f"| {name} | {in_memory.seconds:.1f} s, {in_memory.peak_megabytes:.0f} MB | {spilled.seconds:.1f} s, {spilled.peak_megabytes:.0f} MB |"
        )


@contextmanager
def start_cluster(executor_count: int) -> Iterator[list[str]]:
    """Starts a cluster of one-core executors, which log to LOG, and yields the dfmine flags for it."""
    processes: list[subprocess.Popen[bytes]] = []
    environment = os.environ | {"RUST_LOG": "ballista_executor::executor_server=info"}
    LOG.write_text("")

    def start_process(*arguments: str) -> None:
        with LOG.open("a") as log:
            processes.append(subprocess.Popen([DFMINE, *arguments], stderr=log, env=environment))
        time.sleep(0.3)

    try:
        start_process("scheduler", "--port", "0")
        address = LOG.read_text().split()[-1]
        for _ in range(executor_count):
            start_process("executor", "--threads", "1", "--scheduler", address)
        yield ["--cluster", address]
    finally:
        for process in processes:
            process.kill()


def build_long_queries(from_files: bool) -> dict[str, str]:
    """Unless `from_files`, the input size is unknown to the scheduler, which then keeps the requested slice count."""
    dense = f"""SELECT value / 60 AS id, value % 60 AS item FROM range(240000)
        WHERE {hash_to_fraction("value")} < 0.25 + value % 60 / 100.0"""
    events = f"""SELECT value / 40 AS id, value AS time, floor(60 * pow({hash_to_fraction("value")}, 2))::INT AS item
        FROM range(80000)"""
    source, target = (
        f"greatest(0, value % 60 - floor(2.5 * pow({hash_to_fraction('value')}, 2))::INT)",
        "value % 60 + 1",
    )
    atoms = [
        f"floor(5 * pow({hash_to_fraction(f'value / 60 * 64 + {vertex}')}, 4))::INT" for vertex in (source, target)
    ]
    bonds = f"""SELECT value / 60 AS graph, {source} AS source, {target} AS target,
        {atoms[0]} AS source_label, {atoms[1]} AS target_label FROM range(180000)"""
    inputs = {"dense": f"({dense})", "events": f"({events})", "bonds": f"({bonds})"}
    for name, rows in inputs.items() if from_files else []:
        run_dfmine(f"COPY {rows} TO '{name}.parquet'")
        inputs[name] = f"'{name}.parquet'"
    calls = {
        "Closed itemsets": f"closed_itemsets({inputs['dense']}, id => id, item => item, min_count => 160)",
        "Rules": f"assoc_rules({inputs['dense']}, id => id, item => item, min_count => 350, min_confidence => 0.5)",
        "Sequences": f"seq_patterns({inputs['events']}, id => id, time => time, item => item, min_count => 5)",
        "Subgraphs": f"subgraphs({inputs['bonds']}, min_count => 2)",
    }
    return {name: f"SELECT count(*), sum(count) FROM {call}" for name, call in calls.items()}


def time_cluster() -> None:
    print("| Search | One thread, s | One executor | Two | Gain |")
    for name, sql in build_long_queries(from_files=True).items():
        results = [run_dfmine(sql, "--threads", "1")]
        for executor_count in (1, 2):
            with start_cluster(executor_count) as options:
                results.append(run_dfmine(sql, *options))
        if len({result.output for result in results}) > 1:
            sys.exit(f"the rows differ: {results}")
        local, one_executor, two_executors = (result.seconds for result in results)
        print(
            f"| {name} | {local:.1f} | {one_executor:.1f} | {two_executors:.1f} | {one_executor / two_executors:.2f}x |",
            flush=True,
        )


def estimate_scaling() -> None:
    """Runs the tasks of 16 and 64 workers sequentially, and simulates greedy scheduling of their times."""
    print("| Search | Workers | Largest slice | Gain |")
    for name, sql in build_long_queries(from_files=False).items():
        local_seconds = run_dfmine(sql, "--threads", "1").seconds
        for worker_count in (16, 64):
            # As many slices as the scheduler would create for a small file.
            task_count = worker_count if name in ("Rules", "Subgraphs") else 4 * worker_count
            with start_cluster(1) as options:
                run_dfmine(f"SET datafusion.execution.target_partitions = {task_count}; {sql}", *options)
            logged = re.findall(r"Finished task.* in ([\d.]+)(\w+)", LOG.read_text())
            times = [float(number) * SECONDS_PER_UNIT[unit] for number, unit in logged]
            worker_seconds = [0.0] * worker_count
            for seconds in times:
                worker_seconds[worker_seconds.index(min(worker_seconds))] += seconds
            print(
                f"| {name} | {worker_count} | {max(times) / local_seconds:.1%} | {local_seconds / max(worker_seconds):.0f}x |",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(os.environ.get("SCALE_DATA", directory))
        benchmarks = {"load": time_loading, "spill": time_spilling, "cluster": time_cluster, "slices": estimate_scaling}
        for part, run_benchmark in benchmarks.items():
            if PART in ("all", part):
                run_benchmark()
