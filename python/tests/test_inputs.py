import datetime
import decimal
import uuid
import zoneinfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mlxtend.preprocessing import TransactionEncoder
from oracle import assert_itemsets, run_script
from scipy import sparse

import dfmine


def split_into_uneven_chunks(frame):
    chunks = {name: [pa.array(frame[name][:end]), pa.array(frame[name][end:])] for name, end in zip(frame, [5, 50])}
    return pd.DataFrame({name: pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks[name])) for name in frame})


LONG_FORMATS = {
    "pandas": lambda frame: frame,
    "shuffled": lambda frame: frame.sample(frac=1, random_state=1),
    "strided": lambda frame: frame.loc[frame.index.repeat(2)].iloc[::2],
    "object": lambda frame: frame.astype(object),
    "masked": lambda frame: frame.astype({"order_id": "Int32", "product": "string[python]"}),
    "categorical": lambda frame: frame.astype(
        {"order_id": "category", "product": pd.CategoricalDtype(["unused", *frame["product"].dropna().unique()])}
    ),
    "sparse": lambda frame: frame.astype({"order_id": "Sparse[int]"}),
    "big-endian": lambda frame: frame.astype({"order_id": ">i8"}),
    "named index": lambda frame: frame.set_index("order_id"),
    "multi-index": lambda frame: frame.assign(price=1).set_index(["order_id", "product"]),
    "index and column": lambda frame: frame.set_index("order_id", drop=False),
    "series": lambda frame: frame.set_index("order_id")["product"],
    "unrelated objects": lambda frame: frame.assign(note=([[1], "a", object()] * len(frame))[: len(frame)]),
    "uneven chunks": split_into_uneven_chunks,
    "polars": pl.from_pandas,
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({"product": pl.Categorical}),
    "polars lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": lambda frame: pa.Table.from_pandas(pd.concat([frame[:3], frame])).slice(3),
    "pyarrow reader": lambda frame: pa.table(frame).to_reader(max_chunksize=7),
    "duckdb": lambda frame: duckdb.from_arrow(pa.table(frame)),
    "dict": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "table": lambda frame: dfmine.open_table(frame).collect(),
}


@pytest.mark.parametrize("format_name", LONG_FORMATS)
def test_one_row_per_item(format_name, sales, baskets):
    result = dfmine.frequent_itemsets(LONG_FORMATS[format_name](sales), id="order_id", item="product", min_count=2)
    assert_itemsets(result, baskets, 2)
    assert_itemsets(result, baskets, 2)


LIST_FORMATS = {
    "lists": lambda baskets: baskets,
    "sets": lambda baskets: map(set, baskets),
    "arrays": lambda baskets: [np.array(basket) for basket in baskets],
    "missing values": lambda baskets: [[*basket, None, np.nan, pd.NA] if basket else None for basket in baskets],
    "series": lambda baskets: pd.Series(baskets, index=[0] * len(baskets)),
    "polars series": pl.Series,
    "pyarrow array": pa.array,
}


@pytest.mark.parametrize("format_name", LIST_FORMATS)
def test_one_list_per_basket(format_name, baskets):
    assert_itemsets(dfmine.frequent_itemsets(LIST_FORMATS[format_name](baskets), min_count=1), baskets)


def encode_one_hot(baskets, is_sparse=False):
    encoder = TransactionEncoder()
    matrix = encoder.fit_transform(baskets, sparse=is_sparse)
    if is_sparse:
        return pd.DataFrame.sparse.from_spmatrix(matrix, columns=encoder.columns_)
    return pd.DataFrame(matrix, columns=encoder.columns_, copy=False)


ONE_HOT_FORMATS = {
    "row-major": encode_one_hot,
    "column-major": lambda baskets: encode_one_hot(baskets).copy(),
    "sparse": lambda baskets: encode_one_hot(baskets, is_sparse=True),
    "sparse with true as fill value": lambda baskets: encode_one_hot(baskets).astype(pd.SparseDtype(bool, True)),
    "integers": lambda baskets: encode_one_hot(baskets).astype(int),
    "NaN": lambda baskets: encode_one_hot(baskets).astype(float).replace(0, np.nan),
    "mixed types": lambda baskets: encode_one_hot(baskets).astype({"beer": "boolean", "tea": "int8"}),
    "labeled rows": lambda baskets: encode_one_hot(baskets).rename(index="order {}".format).rename_axis("order"),
}


@pytest.mark.parametrize("flags", [None, "*"])
@pytest.mark.parametrize("format_name", ONE_HOT_FORMATS)
def test_one_hot_frame(format_name, flags, baskets):
    assert_itemsets(dfmine.frequent_itemsets(ONE_HOT_FORMATS[format_name](baskets), flags=flags, min_count=1), baskets)


def test_one_hot_frame_with_other_columns_or_quantities(baskets):
    frame = encode_one_hot(baskets).rename_axis("order")
    assert_itemsets(dfmine.frequent_itemsets(frame * 3, flags="*", min_count=1), baskets)
    with pytest.warns(dfmine.MiningWarning, match="inferred flags"):
        assert_itemsets(dfmine.frequent_itemsets(frame.assign(copies=2), weight="copies", min_count=1), baskets * 2)
    with pytest.warns(dfmine.MiningWarning, match="inferred flags"):
        assert_itemsets(dfmine.frequent_itemsets(pl.from_pandas(frame), min_count=1), baskets)


def test_one_hot_frame_keeps_integer_labels_and_its_index():
    frame = encode_one_hot([[10, 2], [2]]).set_axis(["x", "y"])
    result = dfmine.frequent_itemsets(frame, min_count=1, with_ids=True)
    assert {row["items"]: row["ids"] for row in result.to_dicts()} == {(2,): ("x", "y"), (10,): ("x",), (2, 10): ("x",)}


@pytest.mark.parametrize("matrix_type", [sparse.csr_matrix, sparse.csc_array, sparse.lil_matrix, np.asfortranarray])
def test_matrix_items_are_column_indices(matrix_type, baskets):
    matrix = encode_one_hot(baskets).to_numpy()
    expected = [np.flatnonzero(row).tolist() for row in matrix]
    assert_itemsets(dfmine.frequent_itemsets(matrix_type(matrix), min_count=1), expected)


def test_sparse_matrix_ignores_stored_zeros_and_sums_duplicates():
    matrix = sparse.coo_matrix(([0, 2, 1, -1, 3], ([0, 0, 1, 1, 1], [0, 1, 0, 0, 1])), shape=(3, 2))
    assert_itemsets(dfmine.frequent_itemsets(matrix, min_count=1), [[1], [1], []])


def test_exploded_series_is_grouped_by_its_index(baskets):
    with pytest.warns(dfmine.MiningWarning, match="inferred id => id, item => item"):
        assert_itemsets(dfmine.frequent_itemsets(pd.Series(baskets).explode(), min_count=1), baskets)


def test_wildcard_excludes_the_index_and_bins_are_text():
    frame = pd.DataFrame({"age": pd.cut([5, 6, 50, np.nan], [0, 18, 99]), 0: [1, 1, 2, 1]}).rename_axis("person")
    expected = [["age=(0, 18]", "0=1"]] * 2 + [["age=(18, 99]", "0=2"], ["0=1"]]
    assert_itemsets(dfmine.frequent_itemsets(frame, columns="*", min_count=1), expected)


def test_nan_is_not_an_item():
    frame = pd.DataFrame({"order": [1, 1, 2, 3], "code": [7.0, np.nan, 7.0, np.nan]})
    assert_itemsets(dfmine.frequent_itemsets(frame, id="order", item="code", min_count=1), [[7.0], [7.0], []])


def test_paths_and_readers(tmp_path, monkeypatch, sales, baskets):
    monkeypatch.chdir(tmp_path)
    sales.to_parquet("it's.parquet")
    (tmp_path / "Sales").mkdir()
    sales.to_csv("Sales/part.csv", sep=";", index=False)
    relative_directory = (tmp_path / "Sales").relative_to(tmp_path)
    for data in ["it's.parquet", relative_directory, dfmine.read_csv("Sales/part.csv", separator=";", header=True)]:
        assert_itemsets(dfmine.frequent_itemsets(data, id="order_id", item="product", min_count=1), baskets)


def test_later_change_to_a_frame_does_not_change_a_result():
    frame = pd.DataFrame({"order": [1, 2], "code": [7, 8], "name": pd.Categorical(["a", "b"])})
    result = dfmine.open_table(frame)
    frame.loc[0, "code"] = 8
    frame.loc[0, "name"] = "b"
    assert result.to_dicts()[0] == {"order": 1, "code": 7, "name": "a"}
    for series in [pd.Series([1, 2]), pd.Series([1, 2], dtype="category")]:
        result = dfmine.open_table(series)
        series.iloc[0] = 2
        assert result.to_dicts() == [{"items": 1}, {"items": 2}]


def test_series_with_a_named_index_has_ids_even_if_they_are_unique():
    series = pd.Series(["a", "b"], pd.Index([1, 2], name="order"), name="product")
    assert_itemsets(dfmine.frequent_itemsets(series, id="order", item="product", min_count=1), [["a"], ["b"]])
    with pytest.warns(dfmine.MiningWarning, match="inferred id => order"):
        assert_itemsets(dfmine.frequent_itemsets(series, min_count=1), [["a"], ["b"]])


def test_delimited_strings_and_masked_matrices():
    for options in [{}, {"items": "items"}]:
        result = dfmine.frequent_itemsets(["a,b", "a"], separator=",", min_count=1, **options)
        assert_itemsets(result, [["a", "b"], ["a"]])
    assert_itemsets(dfmine.frequent_itemsets(np.ma.array([[1, 1]], mask=[[1, 0]]), min_count=1), [[1]])


def test_unused_columns_of_unusual_types_are_accepted():
    columns = {"id": [1, 1], "item": ["a", "b"]}
    frames = [
        pd.DataFrame(
            columns | {"a": [{}, {}], "b": np.ones(2, np.longdouble), "c": pd.Series(["\ud800", None], dtype=object)}
        ),
        pl.DataFrame(columns | {"a": [None, None], "b": [[], []], "c": pl.Series([1, 2], dtype=pl.Int128)}),
    ]
    for frame in frames:
        assert_itemsets(dfmine.frequent_itemsets(frame, id="id", item="item", min_count=1), [["a", "b"]])


def test_arrow_and_numpy_memory_is_shared():
    values = np.arange(1000)
    for data in [pa.table({"x": values}), pd.DataFrame({"x": values}, copy=False)]:
        assert dfmine.open_table(data).to_arrow()["x"].chunk(0).buffers()[1].address == values.ctypes.data


@pytest.mark.parametrize(
    "value",
    [
        True,
        -(2**63),
        2**70,
        0.1,
        "a\0é",
        b"\xff",
        decimal.Decimal("-12.50"),
        datetime.date(1969, 12, 31),
        datetime.time(23, 59, 1, 5),
        datetime.datetime.fromisoformat("1960-02-03T04:05:06.000007"),
        datetime.datetime(2026, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")),
        datetime.timedelta(days=-2, microseconds=3),
        ((1, None), ()),
        {"source": 1, "label": "a"},
    ],
    ids=repr,
)
def test_python_value_makes_a_round_trip(value):
    assert dfmine.open_table({"x": [value, None]}).to_dicts() == [{"x": value}, {"x": None}]
    assert dfmine.execute_sql("SELECT $1 AS x", [value]).to_dicts() == [{"x": value}]


def test_mixed_scalars_become_strings_and_numbers_stay_exact():
    columns = {
        "a": [85123.0, "85123A"],
        "b": [2**53 + 1, 0.5],
        "c": [uuid.UUID(int=0), None],
        "d": [1, np.float32(0.5)],
    }
    assert dfmine.open_table(columns).to_dicts() == [
        {"a": "85123", "b": "9007199254740993", "c": "00000000-0000-0000-0000-000000000000", "d": 1.0},
        {"a": "85123A", "b": "0.5", "c": None, "d": 0.5},
    ]


def test_pandas_types_make_a_round_trip():
    times = pd.to_datetime(["2026-07-01 12:00:00.000000001", None])
    frame = pd.DataFrame(
        {
            "small": np.array([1, 255], np.uint8),
            "flag": [True, False],
            "masked flag": pd.array([None, True], "boolean"),
            "masked": pd.array([2**60 + 1, None], "Int64"),
            "float": np.array([np.nan, 0.5], np.float32),
            "text": ["a", None],
            "naive": times,
            "zoned": times.tz_localize("Europe/Oslo"),
            "offset": times.tz_localize("-03:30"),
            "duration": times - times[0],
        }
    )
    pd.testing.assert_frame_equal(dfmine.open_table(frame).to_pandas(), frame)


@pytest.mark.parametrize(
    "data", [[], [[], []], sparse.csr_matrix((0, 3)), pd.DataFrame({"a": [], "b": []}, dtype=bool)]
)
def test_input_without_items_has_no_patterns(data):
    frame = dfmine.assoc_rules(data, min_support=0.5).to_pandas()
    assert (len(frame), frame.columns[0]) == (0, "antecedent")


@pytest.mark.parametrize(
    ("data", "error_type", "message"),
    [
        (42, TypeError, "the input has the type int"),
        ([["a"], "b"], TypeError, "mix the types list, str"),
        (np.array([[1, 7], [2, 3]]), ValueError, "the value 7; expected only 0 and 1"),
        ({"a": [1], "b": [1, 2]}, ValueError, '"b" has 2 values'),
        ([[True, False]], ValueError, "only True and False"),
        (pa.table({"s": [{"a": {"b": 1}}] * 3}).slice(1), dfmine.ExecutionError, "nested structs"),
        ({"a": "text"}, TypeError, "expected a list of values"),
        (pd.DataFrame(), ValueError, "no columns"),
        (pd.DataFrame([["x", "y"]], columns=["a", "a"]), dfmine.InvalidQueryError, "duplicate"),
        ("missing.csv", dfmine.InvalidQueryError, "missing.csv"),
    ],
)
def test_invalid_input_is_named(data, error_type, message):
    with pytest.raises(error_type, match=message):
        dfmine.frequent_itemsets(data, min_count=1)


def test_no_library_is_required_and_pandas_needs_no_pyarrow():
    output = run_script("""
        import sys
        sys.modules["pyarrow"] = None
        import dfmine
        print(dfmine.frequent_itemsets([["a", "b"], ["a"]], min_count=2).select("items").to_dicts())
        print({"numpy", "pandas", "polars", "scipy"} & set(sys.modules))
        import pandas
        frame = pandas.DataFrame({"order": [1, 1, 2], "product": ["a", "b", "a"]})
        print(dfmine.frequent_itemsets(frame, id="order", item="product", min_count=2).to_pandas().values.tolist())
    """)
    assert output.splitlines() == ["[{'items': ('a',)}]", "set()", "[[('a',), 1, 2, 1.0]]"]
