import datetime
import html
import pickle
import re

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mlxtend.frequent_patterns import association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder
from oracle import assert_itemsets, count_itemsets, create_endless_result

import dfmine
from dfmine import _preview, expr


def test_rules_equal_those_of_mlxtend(baskets):
    encoder = TransactionEncoder()
    one_hot = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    expected = association_rules(fpgrowth(one_hot, 0.05, use_colnames=True), min_threshold=0.45)
    expected.index = [(tuple(sorted(a)), tuple(sorted(c))) for a, c in zip(expected.antecedents, expected.consequents)]
    actual = dfmine.assoc_rules(one_hot, min_support=0.05, min_confidence=0.45).to_pandas()
    actual.index = list(zip(actual.antecedent, actual.consequent))
    measures = ["support", "confidence", "lift", "leverage", "jaccard", "kulczynski"]
    assert len(expected) > 10
    pd.testing.assert_frame_equal(actual[measures].sort_index(), expected[measures].sort_index())


def test_mined_itemsets_are_not_mistaken_for_baskets(baskets):
    with pytest.raises(dfmine.InvalidQueryError, match="pass the baskets"):
        dfmine.assoc_rules(dfmine.frequent_itemsets(baskets, min_count=1), min_count=1)


def test_set_parameter_is_an_itemset():
    itemsets = dfmine.frequent_itemsets([[1, 8]], min_count=1).filter("items = $1", frozenset({8, 1}))
    assert itemsets.select("*", expr("count + 1 AS x")).to_dicts() == [
        {"items": (1, 8), "length": 2, "count": 1, "support": 1.0, "x": 2}
    ]
    with pytest.raises(dfmine.InvalidQueryError, match="aggregate"):
        itemsets.select(expr("sum(count)"))


def test_every_output_has_the_same_rows(tmp_path, baskets):
    result = dfmine.frequent_itemsets(baskets, min_count=2).select("items", "count")
    expected = count_itemsets(baskets, 2)
    assert result.write_parquet(tmp_path / "it's.parquet") == result.count_rows() == len(expected)
    outputs = [
        result.to_pandas().values,
        result.to_polars().rows(),
        pickle.loads(pickle.dumps(result.collect())).to_pandas().values,
        pl.DataFrame(result).rows(),
        duckdb.sql("FROM result").fetchall(),
        *(pl.from_arrow(table).rows() for table in [result.to_arrow(), pa.table(result)]),
        pq.read_table(tmp_path / "it's.parquet").to_pandas().values,
        [row.values() for batch in result.iter_batches() for row in batch.to_dicts()],
    ]
    for rows in outputs:
        assert sorted((tuple(items), count) for items, count in rows) == sorted(expected.items())


def test_stream_has_the_coerced_types():
    assert sorted(pa.table(dfmine.execute_sql("SELECT 1 AS x UNION ALL SELECT 2.5"))["x"].to_pylist()) == [1, 2.5]


def test_filter_sort_limit_and_select_match_brute_force(baskets):
    result = (
        dfmine.frequent_itemsets(baskets)
        .filter("array_has(items, $1) AND Length >= $min_length", "it's", min_length=2)
        .sort("count", "items", descending=[True, False])
        .select("items", expr("count * $1 AS doubled", 2))
        .limit(4, offset=1)
    )
    counts = [(items, count) for items, count in count_itemsets(baskets).items() if "it's" in items and len(items) >= 2]
    expected = sorted(counts, key=lambda entry: (-entry[1], entry[0]))[1:5]
    assert result.to_dicts() == [{"items": items, "doubled": 2 * count} for items, count in expected]


def test_clauses_are_pushed_into_an_endless_search():
    endless = create_endless_result()
    assert endless.filter("length <= $1", 2).count_rows() == 60 + 60 * 59 // 2
    assert len(endless.limit(5).collect()) == 5
    assert len(endless.sort("count", descending=True).limit(3).collect()) == 3
    assert dfmine.execute_sql("FROM t WHERE length <= $1", [1], t=endless).count_rows() == 60


def test_explain_shows_the_top_k_and_the_selected_columns(baskets):
    top = dfmine.assoc_rules(baskets).sort("leverage", descending=True).limit(3).select("antecedent")
    assert "MiningExec" in top.explain()
    assert re.search(r"top.*leverage", top.explain(), re.IGNORECASE)
    assert "search_time" in top.explain(analyze=True)


def test_order_is_kept_across_batches(tmp_path):
    numbers = list(range(140_000))
    result = dfmine.Session(threads=3).open_table({"x": numbers[::-1]}).sort("x").limit(len(numbers))
    result = result.filter("x % 2 = 0").select(expr("x + 1 AS y"))
    result.write_parquet(tmp_path / "y.parquet")
    for table in [result.to_arrow(), pq.read_table(tmp_path / "y.parquet")]:
        assert table["y"].to_pylist() == numbers[1::2]


def test_endless_result_is_streamed():
    assert len(next(create_endless_result().iter_batches())) > 0
    assert pa.RecordBatchReader.from_stream(create_endless_result()).read_next_batch().num_rows > 0


def test_result_is_the_input_or_the_patterns_of_another_call(sales, baskets):
    options = {"id": "order_id", "item": "product"}
    first_orders = dfmine.open_table(sales).filter("order_id < $1", 20)
    patterns = dfmine.frequent_itemsets(first_orders, min_count=3, **options)
    assert_itemsets(patterns, baskets[:20], 3)
    expected = {items: count_itemsets(baskets)[items] for items in count_itemsets(baskets[:20], 3)}
    for table in [patterns, patterns.collect(), patterns.to_pandas(), patterns.to_polars(), list(expected)]:
        rows = dfmine.measure_patterns(sales, patterns=table, **options).to_dicts()
        assert {row["items"]: row["count"] for row in rows} == expected


def test_inputs_without_ids_are_matched_by_row_number():
    rules = [{"antecedent": ["a"], "consequent": ["b"], "confidence": 0.5, "count": 1}]
    recommendations = dfmine.recommend([["a", "b"], ["c"], ["a"]], rules=rules)
    assert recommendations.select("id", "item").to_dicts() == [{"id": 2, "item": "b"}]
    matches = dfmine.match_patterns([["a", "b"], ["c"], ["a"]], patterns=[["a"]])
    assert matches.sort("id").select("id").to_dicts() == [{"id": 0}, {"id": 2}]
    matches = dfmine.match_patterns([["b", "a"], ["a", "b"]], patterns={"pattern": [[["a"], ["b"]]]})
    assert matches.select("id").to_dicts() == [{"id": 1}]
    rules = dfmine.seq_rules([["a", "b"]], min_count=1)
    assert dfmine.match_patterns([["b", "a"], ["a", "b"]], patterns=rules).select("id").to_dicts() == [{"id": 1}]


def test_options_of_every_kind():
    start = pd.Timestamp("2026-01-01")
    events = pd.DataFrame({"User": [1, 1, 2, 2], "at": start + pd.to_timedelta([0, 1, 0, 9], "h"), "page": [*"abab"]})
    for max_gap in [datetime.timedelta(hours=2), pd.Timedelta("2h"), expr("INTERVAL '2 hours'")]:
        patterns = dfmine.seq_patterns(events, id=["User"], time="at", item="page", max_gap=max_gap, min_count=1)
        assert patterns.filter("length = 2").select("pattern", "count").to_dicts() == [
            {"pattern": (("a",), ("b",)), "count": 1}
        ]

    contrast = dfmine.frequent_itemsets(events, columns="page", contrast=expr("user = $1", 1), min_count=1)
    assert [row["target_count"] for row in contrast.to_dicts()] == [1, 1]
    among = dfmine.maximal_itemsets([[1, 2, 3]], min_count=1, among="length <= 2")
    assert among.sort("items").to_pandas()["items"].tolist() == [(1, 2), (1, 3), (2, 3)]
    bins = dfmine.discretize({"age": [10, 20, 70]}, columns=["age"], breaks=[18, 65])
    assert bins.to_pandas()["age"].nunique() == 3
    patterns = {"items": [[1], [2]], "score": [1, 5]}
    best = dfmine.diverse_patterns([[1], [2]], patterns=patterns, k=1, by=expr("-score"))
    assert best.select("items").to_dicts() == [{"items": (1,)}]


def test_names_and_values_are_never_parsed_as_sql():
    name = 'x") OR 1=1; --'
    value = "'); DROP TABLE t; --"
    frame = pd.DataFrame({"a.b": [1, 2], "Item $1": [value, "other"], name: ["g", "g"]})
    result = dfmine.frequent_itemsets(frame, id="a.b", item="Item $1", group_by=name, min_count=1)
    rows = result.filter("items = $1", [value]).sort(name).select(name, "items").to_dicts()
    assert rows == [{name: "g", "items": (value,)}]
    with pytest.raises(dfmine.InvalidQueryError, match="syntax"):
        result.filter("true) UNION SELECT (1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_suport": 0.1}, "unknown option min_suport.*min_support"),
        ({"min_support": 5}, "min_support must be a fraction"),
        ({"min_support": float("nan")}, "min_support must be a fraction"),
        ({"item": "prodcut"}, "no such column.*product"),
        ({"contrast": "order_id > 3"}, r"pass dfmine.expr\('order_id > 3'\)"),
        ({"contrast": expr("order_id > $2", 1)}, r"\$2"),
    ],
)
def test_invalid_option_fails_at_the_call(options, message, sales):
    with pytest.raises(dfmine.InvalidQueryError, match=message):
        dfmine.frequent_itemsets(sales, **{"id": "order_id", "item": "product"} | options)


def test_failed_query_raises_and_leaves_the_file_unchanged(tmp_path):
    result = dfmine.frequent_itemsets({"id": [1, None], "item": ["a", "b"]}, id="id", item="item", min_count=1)
    path = tmp_path / "result.parquet"
    path.write_text("old")
    with pytest.raises(dfmine.ExecutionError, match="NULL"):
        result.write_parquet(path)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]
    assert repr(result).startswith("ExecutionError: ")


def test_control_characters_in_an_error_are_escaped():
    result = dfmine.open_table({"x": ["\0\x1b[2J"]}).select(expr("CAST(x AS INT)"))
    with pytest.raises(pa.ArrowException, match=r"\\u0000\\u001b"):
        pa.table(result)


def test_note_is_a_warning_at_the_calling_line(sales):
    with pytest.warns(dfmine.MiningWarning, match="inferred id => order_id, item => product") as records:
        dfmine.frequent_itemsets(sales, min_count=1).to_pandas()
    assert [record.filename for record in records] == [__file__]


def test_preview_has_pictures_and_escapes_items():
    frame_html = dfmine.assoc_rules([["<script>", '"b"'], ["c"]], min_count=1)._repr_html_()
    page = html.unescape(re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)".*</iframe>', frame_html, re.DOTALL)[1])
    assert all(text in page for text in ["2 rules", "<figure", "<table", "&lt;script&gt;"])
    assert page.count("<script>") == 1


def test_preview_of_an_endless_or_empty_result(monkeypatch):
    monkeypatch.setattr(_preview, "MAX_ROWS", 1)
    assert all("preview stopped after" in text for text in create_endless_result()._repr_mimebundle_().values())
    with pytest.warns(dfmine.MiningWarning, match="no patterns"):
        assert "0 rows" in repr(dfmine.frequent_itemsets([["a"]], min_count=2))
    monkeypatch.setattr(_preview, "TIMEOUT_SECONDS", 0.2)
    assert "found no row" in repr(create_endless_result().filter("length % 100 = 99"))
