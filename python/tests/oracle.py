"""Expected values by brute force, and helpers that several test modules use."""

import subprocess
import sys
from collections import Counter
from itertools import combinations
from textwrap import dedent

import dfmine


def count_itemsets(baskets, min_count=1):
    item_lists = [sorted(set(basket)) for basket in baskets]
    counts = Counter(
        subset for items in item_lists for length in range(len(items)) for subset in combinations(items, length + 1)
    )
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def assert_itemsets(result, baskets, min_count=1):
    """Compares the supports too, because they depend on the number of baskets."""
    rows = result.to_dicts()
    expected = count_itemsets(baskets, min_count)
    assert expected
    assert len(rows) == len(expected)
    assert {row["items"]: (row["count"], row["support"]) for row in rows} == {
        itemset: (count, count / len(baskets)) for itemset, count in expected.items()
    }


def create_endless_result(session=dfmine):
    """One basket of 60 items has 2^60 frequent itemsets."""
    return session.frequent_itemsets([list(range(60))], min_count=1)


def run_script(script, timeout=60):
    """Runs `script` in a new interpreter, asserts that it succeeds silently, and returns its standard output."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", dedent(script)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout
