"""growth.py [DFMINE] [FILTER]: times each case on inputs of size n and 10n, and prints the ratio and the peak memory.

A ratio of about 10 or less means linear growth. FILTER selects the cases whose names contain it.
Each time is the best of three runs of the program, including its start and generating the input.
The peak memory is the highest resident set size of those runs.
"""

import math
import os
import subprocess
import sys
import threading
import time
from typing import NamedTuple

TIMEOUT_SECONDS = 30


class Case(NamedTuple):
    name: str
    large_size: int
    query: str  # {n} stands for the size.


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float


# Which of the items below n are in each of four long baskets.
OVERLAPS = {
    "identical": "true",
    "nested": "item % 4 <= id",
    "overlapping": "item % 4 <> id",
    "disjoint": "item % 2 = id / 2",
}
# n baskets of three pseudorandom items each.
SHORT_BASKETS = "SELECT 4 + value / 3, value * value % 1000003 * 7919 % {n} FROM range(3 * {n})"
TAXONOMY = "taxonomy => (SELECT value AS item, value % 3 AS category FROM range({n}))"
GROUPS = "(SELECT value / 4 AS store, value / 2 AS id, value / 4 * 2 + value % 2 AS item FROM range(4 * {n}))"
ITEM_SUPPORT = "item_support => (SELECT value, 0.2 + value % 3 * 0.3 FROM range(2 * {n}))"
HUB_EDGES = {
    "shared leaves": "SELECT {n} + value % 3 AS source, value / 3 AS target FROM range({n})",
    "shared leaves, in two graphs": """SELECT graph, {n} + value % 3 AS source, value / 3 AS target
        FROM range({n}), range(2) AS graphs(graph)""",
    "separate leaves": """SELECT {n} + value % 3 AS source, value AS target FROM range({n})
        UNION ALL VALUES ({n}, {n} + 1), ({n} + 1, {n} + 2)""",
}
SEQUENCES = "(SELECT value % 2 AS id, value / 2 AS time, value / 2 AS item FROM range(2 * {n}))"
# A pseudorandom fraction in [0, 1) for each `value`. Its distribution does not depend on n.
RANDOM_FRACTION = "(value * value % 1000003 * 7919 % 1000003 / 1000003.0)"
# n events of 200 items with skewed frequencies.
STREAM = f"(SELECT value AS time, floor(200 * pow({RANDOM_FRACTION}, 3))::INT AS item FROM range({{n}}))"
# n equal events, followed by 100 events of 10 other items.
BURST = "(SELECT value AS time, CASE WHEN value < {n} THEN 10 ELSE value % 10 END AS item FROM range({n} + 100))"
# n order lines, ten for each order, of 1,000 products with skewed frequencies.
ORDER_LINES = f"""(SELECT value / 10 AS id, floor(1000 * pow({RANDOM_FRACTION}, 3))::INT AS item,
    value / 10 % 7 AS region, value / 10 % 101 AS store, value / 10 % 2 = 0 AS is_target, 1 + value % 97 AS price
    FROM range({{n}}))"""


def build_basket_cases(name: str, rows: str) -> list[Case]:
    arguments = f"({rows}), id => id, item => item, min_count => 2"
    count = "SELECT count(*) FROM"
    top_k = f"SELECT items FROM frequent_itemsets({arguments}) ORDER BY count DESC, length, items LIMIT 10"
    return [
        Case(f"Closed, {name}", 50_000, f"{count} closed_itemsets({arguments})"),
        Case(f"Maximal, {name}", 50_000, f"{count} maximal_itemsets({arguments})"),
        Case(f"Representative, {name}", 50_000, f"{count} representative_itemsets({arguments}, delta => 0.1)"),
        Case(f"Closed with a taxonomy, {name}", 50_000, f"{count} closed_itemsets({arguments}, {TAXONOMY})"),
        Case(f"Top 10 with ties, {name}", 50_000, top_k),
    ]


def build_episode_cases() -> list[Case]:
    cases = []
    # The aggregates read the measures, because a column that is not selected is not computed.
    for function, aggregates, length_bound in [
        ("frequent_episodes", "sum(count)", "length <= 3"),
        ("episode_rules", "sum(confidence), sum(lift)", "cardinality(antecedent) <= 2"),
    ]:
        select = f"SELECT count(*), {aggregates} FROM {function}"
        stream_query = f"{select}({STREAM}, time => time, item => item, max_span => 10, min_support => 0.001)"
        burst_arguments = f"{BURST}, time => time, item => item, max_span => {{n}}, min_count => 20"
        burst_query = f"{select}({burst_arguments}) WHERE {length_bound}"
        cases.append(Case(f"{function}, one stream", 10_000_000, stream_query))
        # The start-up time dominates the shorter bursts, and could hide a quadratic step.
        cases += [Case(f"{function}, a burst of equal events", size, burst_query) for size in (10_000, 1_000_000)]
    return cases


def build_objective_cases() -> list[Case]:
    utility_query = f"""SELECT items, utility
        FROM high_utility_itemsets({ORDER_LINES}, id => id, item => item, utility => price)
        ORDER BY utility DESC LIMIT 100"""
    contribution_query = f"""SELECT items, contribution
        FROM analyze_contributions({ORDER_LINES}, columns => [region, store, item],
            contrast => is_target, metric => price)
        ORDER BY abs(contribution) DESC LIMIT 100"""
    return [
        Case("high_utility_itemsets, top 100", 5_000_000, utility_query),
        Case("analyze_contributions, top 100", 5_000_000, contribution_query),
    ]


def build_cases() -> list[Case]:
    cases = []
    for name, condition in OVERLAPS.items():
        rows = f"SELECT * FROM range(4) AS baskets(id), range({{n}}) AS items(item) WHERE {condition}"
        cases += build_basket_cases(f"{name} baskets", rows)
        cases += build_basket_cases(f"{name} baskets among short ones", f"{rows} UNION ALL {SHORT_BASKETS}")
    for function in ("frequent_itemsets", "assoc_rules"):
        arguments = f"{GROUPS}, id => id, item => item, group_by => store, min_count => 2, {ITEM_SUPPORT}"
        cases.append(Case(f"{function}, groups", 50_000, f"SELECT count(*) FROM {function}({arguments})"))
    for name, edges in HUB_EDGES.items():
        query = f"SELECT count(*) FROM subgraphs(({edges}), min_count => 2) WHERE length <= 3"
        cases.append(Case(f"subgraphs, three hubs with {name}", 60_000, query))
    for function in ("closed_seq_patterns", "maximal_seq_patterns"):
        arguments = f"{SEQUENCES}, id => id, time => time, item => item, min_count => 2"
        query = f"SELECT count(*) FROM {function}({arguments})"
        cases += [Case(f"{function}, equal sequences", size, query) for size in (3_000, 30_000)]
    return cases + build_episode_cases() + build_objective_cases()


def measure_run(program: str, query: str) -> Measurement:
    """Returns an infinite time, and the peak memory until then, if `query` exceeds TIMEOUT_SECONDS."""
    start = time.perf_counter()
    with subprocess.Popen([program, "-c", query], stdout=subprocess.DEVNULL) as process:
        timer = threading.Timer(TIMEOUT_SECONDS, process.kill)
        timer.daemon = True
        timer.start()
        # Popen.wait has a timeout, but does not return the resource usage.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
    has_timed_out = seconds >= TIMEOUT_SECONDS
    if status and not has_timed_out:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return Measurement(math.inf if has_timed_out else seconds, usage.ru_maxrss / 1024)


def measure_query(program: str, query: str) -> Measurement:
    """Returns the shortest time and the highest peak memory of three runs, or the first run that times out."""
    runs = []
    for _ in range(3):
        run = measure_run(program, query)
        if math.isinf(run.seconds):
            return run
        runs.append(run)
    return Measurement(min(run.seconds for run in runs), max(run.peak_megabytes for run in runs))


def main(program: str = "target/release/dfmine", name_filter: str = "") -> None:
    print("| Case | n | At n, s | At 10n, s | Ratio | Peak at n, MB | Peak at 10n, MB |\n|---|--:|--:|--:|--:|--:|--:|")
    for case in build_cases():
        if name_filter in case.name:
            size = case.large_size // 10
            small = measure_query(program, case.query.format(n=size))
            large = measure_query(program, case.query.format(n=case.large_size))
            times = f"{small.seconds:.3f} | {large.seconds:.3f} | {large.seconds / small.seconds:.1f}"
            memory = f"{small.peak_megabytes:.0f} | {large.peak_megabytes:.0f}"
            print(f"| {case.name} | {size:,} | {times} | {memory} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
