"""objectives.py DATA [DFMINE]: times the queries that need no threshold, on one thread.

Each top-k is compared with a query that is given the ideal threshold, which is the value of the k-th row.
"""

import time
from typing import NamedTuple

from queries import DATA, measure_milliseconds, run_dfmine

ROW_COUNT = 1000
SHUFFLE_COUNT = 100


class Ranking(NamedTuple):
    data: str
    function: str
    options: str
    measure: str


def read_baskets(name: str) -> str:
    return f"read_baskets('{next(DATA.rglob(f'{name}.dat.gz'))}')"


def select_labeled_baskets(name: str, target_item: int, other_item: int) -> str:
    """Selects baskets without the two items of their class, of which the first marks the target."""
    return f"""SELECT array_except(items, [{target_item}, {other_item}]) AS items,
        array_has(items, {target_item}) AS label FROM (SELECT items::INT[] AS items FROM {read_baskets(name)})"""


SALES = f"'{next(DATA.rglob('online_retail.parquet'))}'"
SALES_FORMAT = "id => invoice_no, item => stock_code"
REVENUE = "quantity * unit_price"
TABLES = {
    "chess": f"SELECT items::INT[] AS items FROM {read_baskets('chess')}",
    "retail": f"SELECT items::INT[] AS items FROM {read_baskets('retail')}",
    "online_retail": f"SELECT * FROM {SALES}",
    "adult": select_labeled_baskets("adult", 115, 114),
    "mushroom": select_labeled_baskets("mushroom", 1, 2),
}
SEGMENTS = (
    "columns => [country, stock_code, customer_id], contrast => invoice_date >= '2011-06-01', metric => " + REVENUE
)
RANKINGS = [
    *(
        Ranking(data, function, options, "count")
        for data, options in [
            ("chess", "items => items"),
            ("retail", "items => items"),
            ("online_retail", SALES_FORMAT),
        ]
        for function in ["frequent_itemsets", "closed_itemsets", "assoc_rules"]
    ),
    *(
        Ranking(data, "assoc_rules", options, measure)
        for data, options in [("retail", "items => items"), ("online_retail", SALES_FORMAT)]
        for measure in ["leverage", "log_p_value"]
    ),
    *(
        Ranking(data, "closed_itemsets", "items => items, contrast => label", measure)
        for data in ["adult", "mushroom"]
        for measure in ["log_p_value", "abs(target_support - other_support)"]
    ),
    Ranking("online_retail", "high_utility_itemsets", f"{SALES_FORMAT}, utility => {REVENUE}", "utility"),
    Ranking("online_retail", "analyze_contributions", SEGMENTS, "abs(contribution)"),
]


def time_ranking(ranking: Ranking) -> None:
    data, function, options, measure = ranking
    setup_sql = f"CREATE TABLE t AS {TABLES[data]};"
    direction, operator = ("ASC", "<=") if measure == "log_p_value" else ("DESC", ">=")
    query = f"SELECT {measure} AS measure FROM {function}(t, {options})"
    top_k_query = f"{query} ORDER BY measure {direction} LIMIT {ROW_COUNT}"
    ideal_threshold = run_dfmine(setup_sql + top_k_query)[-1]["measure"]
    threshold_query = f"{query} WHERE {measure} {operator} {ideal_threshold!r} ORDER BY measure {direction}"
    top_k_time, threshold_time = measure_milliseconds(setup_sql, [top_k_query, threshold_query], run_count=7)
    times = f"{top_k_time:.1f} | {threshold_time:.1f} | {top_k_time / threshold_time:.1f}"
    print(f"| {data} | `{function}` | `{measure}` | {times} |", flush=True)


def time_whole_query(description: str, query: str) -> None:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run_dfmine(query)
        times.append(time.perf_counter() - start)
    print(f"| {description} | {min(times):.2f} |", flush=True)


def time_permutations(data: str) -> None:
    query = "SELECT items, p_value FROM significant_itemsets(t, items => items, contrast => label, method => '{}')"
    queries = [query.format(method) for method in ("tarone", "westfall_young")]
    tarone_time, permutation_time = measure_milliseconds(f"CREATE TABLE t AS {TABLES[data]};", queries)
    print(f"| {data} | {tarone_time:.0f} | {permutation_time:.0f} | {permutation_time / tarone_time:.1f} |", flush=True)


def count_false_discoveries(method: str) -> None:
    """Counts the shuffles of golub's 25 target labels for which any gene or pair of genes is significant."""
    setup_sql = f"CREATE TABLE t AS SELECT id, items::INT[] AS items FROM {read_baskets('golub_q5')};"
    queries = "".join(
        f"""SELECT count(*) AS n FROM significant_itemsets(
            (SELECT items, row_number() OVER (ORDER BY md5(id || '-{shuffle}')) <= 25 AS label FROM t),
            items => items, contrast => label, max_length => 2, method => '{method}');"""
        for shuffle in range(SHUFFLE_COUNT)
    )
    discovery_count = sum(row["n"] > 0 for row in run_dfmine(setup_sql + queries))
    print(f"{method}: patterns in {discovery_count} of {SHUFFLE_COUNT} shuffles", flush=True)


if __name__ == "__main__":
    print(f"| Data | Function | Measure | Top {ROW_COUNT:,}, ms | Ideal threshold, ms | Ratio |")
    for case in RANKINGS:
        time_ranking(case)

    print("\n| Top 100 on online_retail | Whole process, s |")
    for order in ("leverage DESC", "log_p_value"):
        time_whole_query(f"Rules by `{order}`", f"FROM assoc_rules({SALES}, {SALES_FORMAT}) ORDER BY {order} LIMIT 100")
    bundles = f"high_utility_itemsets({SALES}, {SALES_FORMAT}, utility => {REVENUE})"
    time_whole_query("Itemsets by revenue", f"FROM {bundles} ORDER BY utility DESC LIMIT 100")

    print("\n| Data | Tarone, ms | Westfall-Young, ms | Ratio |")
    for name in ("mushroom", "adult"):
        time_permutations(name)
    count_false_discoveries("tarone")
