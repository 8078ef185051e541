"""constraints.py DATA [DFMINE]: times filters with and without pushdown, and groups, on one thread."""

from queries import DATA, measure_milliseconds, run_dfmine

# For each constraint class: an expression, and the operator that is selective when its bound is extreme.
CLASSES = {
    "anti-monotone": ("array_sum(price)", "<"),
    "monotone": ("array_sum(price)", ">"),
    "succinct, forbidding": ("array_max(price)", "<"),
    "succinct, requiring": ("array_max(price)", ">"),
    "convertible": ("array_avg(price)", ">"),
}


def build_synthetic_price_tables(name: str) -> str:
    path = next(DATA.rglob(f"{name}.dat.gz"))
    return f"""CREATE TABLE t AS SELECT id, unnest(items)::INT AS item FROM read_baskets('{path}');
        CREATE TABLE a AS SELECT DISTINCT item, 1 + item::BIGINT * 7919 % 10007 / 100.0 AS price FROM t;"""


def build_real_price_tables() -> str:
    path = next(DATA.rglob("online_retail.parquet"))
    return f"""CREATE TABLE t AS SELECT invoice_no AS id, stock_code AS item FROM '{path}';
        CREATE TABLE a AS SELECT stock_code, median(unit_price) AS price FROM '{path}' GROUP BY 1;"""


def time_constraints(name: str, setup_sql: str, min_count: int) -> None:
    call = f"frequent_itemsets(t, min_count => {min_count}, attributes => a)"
    pattern_count = run_dfmine(f"{setup_sql} SELECT count(*) AS n FROM {call}")[0]["n"]
    orders = [f"{value} {'DESC' if operator == '>' else ''}" for value, operator in CLASSES.values()]
    values = [value for value, _ in CLASSES.values()]
    bounds = "".join(
        f"SELECT {value} AS v FROM {call} ORDER BY {order} LIMIT 1 OFFSET {pattern_count // 1000};"
        for value, order in zip(values, orders, strict=True)
    )
    for (class_name, (value, operator)), row in zip(CLASSES.items(), run_dfmine(setup_sql + bounds), strict=True):
        filters = [f"{value} {operator} {bound}" for bound in (row["v"], 1e9 if operator == "<" else -1)]
        queries = [f"SELECT items, count FROM {call} WHERE {condition}" for condition in filters]
        (selective, unselective), (selective_unpushed, unselective_unpushed) = (
            measure_milliseconds(setup_sql, queries, pushdown) for pushdown in (True, False)
        )
        print(
            f"| {name} | {class_name} | {selective:.1f} | {selective_unpushed:.0f} | {selective_unpushed / selective:.0f}x |",
            end=" ",
        )
        print(f"{unselective / unselective_unpushed:.2f} |", flush=True)


def time_groups(setup_sql: str) -> None:
    calls = ["t, group_by => id % 10000, id => id, item => item, min_count => 2", "t, min_count => 17"]
    queries = [f"SELECT items, count FROM closed_itemsets({call})" for call in calls]
    counts = run_dfmine(setup_sql + "".join(f"SELECT count(*) AS n FROM ({query});" for query in queries))
    for call, elapsed, count in zip(calls, measure_milliseconds(setup_sql, queries), counts, strict=True):
        print(f"| retail | {call} | {elapsed:.1f} | {count['n']} patterns |")


if __name__ == "__main__":
    cases = [
        ("chess", build_synthetic_price_tables("chess"), 1400),
        ("retail", build_synthetic_price_tables("retail"), 4),
        ("online_retail", build_real_price_tables(), 45),
    ]
    print("| Data | Class | Keeps 0.1%: pushed, ms | unpushed, ms | Gain | Keeps all: pushed / unpushed |")
    for case in cases:
        time_constraints(*case)
    time_groups(cases[1][1])
