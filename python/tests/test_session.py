import inspect
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from oracle import assert_itemsets, create_endless_result

import dfmine
from dfmine import _native

PROGRAM = Path(sys.executable).with_name("dfmine")


def test_sql_with_parameters_and_named_frames(sales, baskets):
    sql = "SELECT * FROM frequent_itemsets(Sales, id => order_id, item => product, min_count => {})"
    assert_itemsets(dfmine.execute_sql(sql.format("$1"), [3], Sales=sales), baskets, 3)
    assert_itemsets(
        dfmine.execute_sql(sql.format("$n") + " WHERE count >= $m", {"n": 2, "m": 4}, sales=sales), baskets, 4
    )
    with pytest.raises(dfmine.InvalidQueryError, match="no table sales"):
        dfmine.execute_sql("FROM sales")


def test_cte_hides_a_frame_which_hides_a_table():
    session = dfmine.Session()
    assert session.execute_sql("CREATE TABLE t AS SELECT $1 AS x", [1]).to_dicts() == []
    assert session.execute_sql("INSERT INTO t FROM frame", frame={"x": [2, 3]}).to_dicts() == [{"count": 2}]
    assert session.execute_sql("FROM t", t={"x": [10]}).to_dicts() == [{"x": 10}]
    assert session.execute_sql("WITH t AS (SELECT x + 1 AS x FROM t) FROM t", t={"x": [10]}).to_dicts() == [{"x": 11}]
    assert session.execute_sql("SELECT sum(x) AS x FROM t").to_dicts() == [{"x": 6}]


def test_frames_of_one_name_are_not_merged():
    first, second = (dfmine.execute_sql("SELECT max(x) FROM t", t={"x": [value]}) for value in (1, 2))
    result = dfmine.execute_sql("SELECT (FROM a) AS a, (FROM b) AS b", a=first, b=second)
    assert result.to_dicts() == [{"a": 1, "b": 2}]


def test_registered_table_can_be_replaced_and_belongs_to_its_session(sales, baskets):
    session = dfmine.Session(threads=1)
    session.register_table("Sales", {"x": [1]})
    session.register_table("Sales", sales)
    assert_itemsets(session.frequent_itemsets("Sales", id="order_id", item="product", min_count=1), baskets)
    assert session.execute_sql("FROM Sales").count_rows() == len(sales)
    with pytest.raises(dfmine.InvalidQueryError, match="sales"):
        dfmine.open_table("sales")


def test_settings_apply_to_the_calls_on_a_result_of_the_session():
    session = dfmine.Session(settings={"mining.pushdown": False})
    result = dfmine.execute_sql("SHOW mining.pushdown", unused=session.demo_shop(1))
    assert result.to_dicts()[0]["value"] == "false"
    with pytest.raises(dfmine.InvalidQueryError, match="pushdwon"):
        session.set_option("mining.pushdwon", True)


def test_endless_result_stops_at_the_memory_limit():
    session = dfmine.Session(memory_limit="32m")
    with pytest.raises(dfmine.MemoryLimitError, match="memory_limit"):
        create_endless_result(session).to_pandas()
    assert session.frequent_itemsets([["a"]], min_count=1).count_rows() == 1


@pytest.mark.parametrize("options", [{"threads": 0}, {"memory_limit": "much"}, {"memory_limit": -1}, {"cluster": ":"}])
def test_invalid_session_option_is_a_value_error(options):
    with pytest.raises(ValueError, match="expected"):
        dfmine.Session(**options)


@pytest.mark.parametrize("description", _native.describe_mining_functions(), ids=lambda entry: entry["name"])
def test_function_has_the_options_and_documentation_of_its_description(description):
    function = getattr(dfmine, description["name"])
    assert list(inspect.signature(function).parameters) == [
        "data",
        *(entry["name"] for entry in description["options"]),
    ]
    assert all(option["meaning"] in function.__doc__ for option in description["options"])
    assert dfmine.execute_sql(description["example"]).to_pandas().size > 0


def test_program_is_installed():
    sql = "SELECT count FROM frequent_itemsets((SELECT [1] AS x), items => x, min_count => 1)"
    assert subprocess.check_output([PROGRAM, "--format", "csv", "-c", sql], text=True) == "count\n1\n"
    failure = subprocess.run([PROGRAM, "-c", "FROM missing"], capture_output=True, text=True, check=False)
    assert (failure.returncode, failure.stderr[:6]) == (1, "Error:")


@contextmanager
def run_server(*arguments):
    """Yields the line that the server prints when it is ready."""
    with subprocess.Popen([PROGRAM, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline()
        finally:
            process.terminate()


@pytest.fixture
def cluster_address():
    with run_server("scheduler", "--port", "0") as first_line:
        address = first_line.split()[-1]
        with run_server("executor", "--scheduler", address, "--threads", "1"):
            yield address


def test_frame_is_mined_on_a_cluster(cluster_address, sales, baskets):
    session = dfmine.Session(cluster=cluster_address, settings={"datafusion.execution.target_partitions": 2})
    result = session.frequent_itemsets(sales, id="order_id", item="product", min_count=2)
    assert "tasks=" in result.explain()
    assert_itemsets(result, baskets, 2)
