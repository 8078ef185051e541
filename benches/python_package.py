"""Times the Python package on one thread: beside mlxtend, pyfim and rusket, and beside the program.

Usage: python benches/python_package.py DATA [DFMINE]
DATA has retail.dat.gz and online_retail.dat.gz. It needs `pip install . mlxtend pyfim rusket pyarrow`.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import fim
import numpy as np
import pandas as pd
import rusket
from mlxtend.frequent_patterns import association_rules, fpgrowth
from scipy import sparse

import dfmine

DATA = Path(sys.argv[1])
DFMINE = sys.argv[2] if len(sys.argv) > 2 else "target/release/dfmine"
# mlxtend and rusket run only at the first count, because they are too slow at the second.
MIN_COUNTS = {"retail": [88, 20], "online_retail": [250, 100]}
# No rule has exactly this confidence, so the tools need not round alike.
MIN_CONFIDENCE = 0.500001
MEASURES = ["support", "confidence", "lift"]
MIN_TOTAL_SECONDS = 1.5
SESSION = dfmine.Session(threads=1, progress=False)
# rusket reads this when it starts its threads.
os.environ["RAYON_NUM_THREADS"] = "1"


def measure_seconds(function: Callable[[], Any]) -> tuple[float, Any]:
    """Returns the shortest wall time of the runs within `MIN_TOTAL_SECONDS`, and the result."""
    times: list[float] = []
    while sum(times) < MIN_TOTAL_SECONDS:
        start_time = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start_time)
    return min(times), result


def read_sales(name: str) -> pd.DataFrame:
    lines = gzip.decompress(next(DATA.rglob(f"{name}.dat.gz")).read_bytes()).decode().splitlines()
    rows = [(order_id, f"product {item}") for order_id, line in enumerate(lines) for item in line.split()]
    return pd.DataFrame(rows, columns=["order_id", "product"])


def encode_one_hot(sales: pd.DataFrame) -> pd.DataFrame:
    codes, products = pd.factorize(sales["product"])
    matrix = sparse.coo_matrix((np.ones(len(sales), bool), (sales["order_id"], codes)))
    return pd.DataFrame(matrix.toarray(), columns=products)


def run_dfmine(frame: pd.DataFrame, min_support: float, condition: str = "true", **options: Any) -> pd.DataFrame:
    rules = SESSION.assoc_rules(frame, min_support=min_support, min_confidence=MIN_CONFIDENCE, **options)
    return rules.filter(condition).select("antecedent", "consequent", *MEASURES).to_pandas()


def run_mlxtend(one_hot: pd.DataFrame, min_support: float) -> pd.DataFrame:
    itemsets = fpgrowth(one_hot, min_support, use_colnames=True)
    return association_rules(itemsets, min_threshold=MIN_CONFIDENCE, return_metrics=MEASURES)


def run_rusket(miner: Callable[..., Any], sales: pd.DataFrame, min_support: float) -> pd.DataFrame:
    one_hot = rusket.from_transactions(sales, "order_id", "product")
    itemsets = miner(one_hot, min_support)
    return rusket.association_rules(itemsets, len(one_hot), min_threshold=MIN_CONFIDENCE, return_metrics=MEASURES)


def run_pyfim(miner: Callable[..., Any], sales: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """Its rules have one item in the consequent. Slicing the sorted rows is faster than `groupby`."""
    products = sales["product"].tolist()
    starts = np.flatnonzero(np.diff(sales["order_id"], prepend=-1)).tolist()
    baskets = [products[start:end] for start, end in pairwise([*starts, len(products)])]
    # The mode "o" applies the minimum support to both sides of a rule together.
    rules = miner(baskets, target="r", supp=-min_count, conf=100 * MIN_CONFIDENCE, zmin=2, report="scl", mode="o")
    return pd.DataFrame(rules, columns=["consequent", "antecedent", *MEASURES])


def to_rule_set(rules: pd.DataFrame) -> set[tuple[Any, ...]]:
    rules = rules.rename(columns={"antecedents": "antecedent", "consequents": "consequent"})
    columns = (rules[name] for name in ["antecedent", "consequent", "support"])
    return {
        (
            frozenset(antecedent),
            frozenset([consequent] if isinstance(consequent, str) else consequent),
            f"{support:.9f}",
        )
        for antecedent, consequent, support in zip(*columns, strict=True)
    }


def compare_rules(title: str, ours: Callable[[], Any], peer_time: float, peer_rules: pd.DataFrame) -> None:
    our_time, our_rules = measure_seconds(ours)
    if to_rule_set(our_rules) != to_rule_set(peer_rules):
        sys.exit(f"{title}: the rules differ; dfmine has {len(our_rules)} and the peer has {len(peer_rules)}")
    print(
        f"| {title} | {len(our_rules):,} | {peer_time:.3f} | {our_time:.3f} | {peer_time / our_time:.1f}x |", flush=True
    )


def compare_with_peers(name: str, sales: pd.DataFrame, one_hot: pd.DataFrame, min_count: int) -> None:
    min_support = (min_count - 0.5) / len(one_hot)
    title = f"{name} | {min_count}"
    from_sales = partial(run_dfmine, sales, min_support, id="order_id", item="product")

    runs = [measure_seconds(partial(run_pyfim, miner, sales, min_count)) for miner in (fim.fpgrowth, fim.eclat)]
    single_consequents = partial(from_sales, "cardinality(consequent) = 1")
    compare_rules(f"{title} | pyfim", single_consequents, *min(runs, key=lambda run: run[0]))
    if min_count != MIN_COUNTS[name][0]:
        return

    # mlxtend's time does not include the encoding.
    mlxtend_run = measure_seconds(partial(run_mlxtend, one_hot, min_support))
    compare_rules(f"{title} | mlxtend", from_sales, *mlxtend_run)
    compare_rules(f"{title} | mlxtend, both one-hot", partial(run_dfmine, one_hot, min_support), *mlxtend_run)

    runs = [
        measure_seconds(partial(run_rusket, miner, sales, min_support)) for miner in (rusket.fpgrowth, rusket.eclat)
    ]
    compare_rules(f"{title} | rusket", from_sales, *min(runs, key=lambda run: run[0]))


def compare_with_program(sales: pd.DataFrame) -> None:
    """Both sides read the same Parquet file, and discard the batches."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sales.parquet")
        sales.to_parquet(path)
        for function, min_count in [("closed_itemsets", 20), ("frequent_itemsets", 3), ("assoc_rules", 10)]:
            sql = f"FROM {function}('{path}', id => order_id, item => product, min_count => {min_count})"
            command = [DFMINE, "--threads", "1", "--format", "arrow", "-c", sql]
            program_time, _ = measure_seconds(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True))
            python_time, _ = measure_seconds(partial(count_streamed_rows, sql))
            print(f"{function} at {min_count}: program {program_time:.3f} s, Python {python_time:.3f} s", flush=True)


def count_streamed_rows(sql: str) -> int:
    return sum(map(len, SESSION.execute_sql(sql).iter_batches()))


def measure_import_seconds() -> float:
    script = "import time; start = time.perf_counter(); import dfmine; print(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))


def main() -> None:
    print(f"import dfmine: {measure_import_seconds():.3f} s")
    compare_with_program(read_sales("retail"))
    print("| Data | `min_count` | Peer | Rules | Peer, s | dfmine, s | Speed-up |\n|---|--:|---|--:|--:|--:|--:|")
    for name, min_counts in MIN_COUNTS.items():
        sales = read_sales(name)
        one_hot = encode_one_hot(sales)
        for min_count in min_counts:
            compare_with_peers(name, sales, one_hot, min_count)


if __name__ == "__main__":
    main()
