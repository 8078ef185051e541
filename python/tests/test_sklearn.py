import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from dfmine.sklearn import PatternFeatures

MATRIX = np.random.default_rng(3).random((160, 6)) < 0.5
NAMES = list("abcdef")
# No single item and no linear model predicts these labels.
LABELS = np.where((MATRIX[:, 0] & MATRIX[:, 1]) | (MATRIX[:, 2] & MATRIX[:, 3]), "yes", "no")
BASKETS = [[name for name, is_set in zip(NAMES, row) if is_set] for row in MATRIX]
FORMATS = {
    "lists": BASKETS,
    "series": pd.Series(BASKETS, index=[5] * len(BASKETS)),
    "list column": pd.DataFrame({"basket": BASKETS}),
    "one-hot frame": pd.DataFrame(MATRIX, columns=NAMES, index=range(len(MATRIX), 0, -1)),
    "polars": pl.DataFrame(MATRIX, schema=NAMES),
    "matrix": MATRIX,
    "sparse": sparse.csr_matrix(MATRIX),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_discriminative_patterns_are_found_and_matched(format_name):
    samples = FORMATS[format_name]
    features = pickle.loads(pickle.dumps(PatternFeatures(max_features=6).fit(samples, LABELS)))
    names = features.get_feature_names_out(NAMES if format_name in ("matrix", "sparse") else None).tolist()
    assert sorted(names[:2]) == ["a & b", "c & d"]
    matrix = features.transform(samples)
    assert sparse.issparse(matrix)
    assert matrix.toarray().tolist() == [
        [set(name.split(" & ")) <= set(basket) for name in names] for basket in BASKETS
    ]


def test_unsupervised_features_are_frequent_and_within_the_lengths():
    baskets = [["a", "b"]] * 5 + [["a", "c"]] * 3 + [["b", "c"], ["b"], ["c"], ["d", "e"]]
    features = PatternFeatures(min_support=0.2, min_length=2).fit(baskets)
    assert features.patterns_ == [("a", "b"), ("a", "c")]
    assert features.transform([["unseen"], ["c", "a"], []]).toarray().tolist() == [[0, 0], [0, 1], [0, 0]]


def test_categorical_frame_and_three_classes():
    frame = pd.DataFrame({"color": ["red", "green", "blue"] * 10, "size": [1, 0] * 15})
    features = PatternFeatures(max_features=3).fit(frame, frame["color"])
    assert features.get_feature_names_out().tolist() == ["color=blue", "color=green", "color=red"]
    assert features.transform(frame[:1]).toarray().tolist() == [[0, 0, 1]]
    with pytest.raises(ValueError, match="feature names"):
        features.transform(frame[["size"]])


def test_fold_can_have_other_types_than_the_training_samples():
    frame = pd.DataFrame({"a": [1, 2], "b": ["y", "n"]})
    features = PatternFeatures().fit(frame)
    assert sorted(features.patterns_) == [("a=1",), ("a=2",), ("b=n",), ("b=y",)]
    row = features.transform(pd.DataFrame({"a": [2.0], "b": [np.nan]}))
    assert features.get_feature_names_out()[row.indices].tolist() == ["a=2"]
    assert PatternFeatures().fit([[1, "x"], [1], [2]]).transform([[2]]).nnz == 1
    assert PatternFeatures().fit(np.eye(2)).transform([[1, 0]]).toarray().tolist() == [[1, 0]]
    assert PatternFeatures().fit(np.array([["y", "n"], ["y", "y"]])).patterns_ == [("x1=n",), ("x1=y",)]


def test_samples_or_patterns_can_be_empty():
    features = PatternFeatures().fit([[1], [2]])
    assert features.transform([[]]).toarray().tolist() == [[0, 0]]
    assert features.transform([]).shape == (0, 2)
    assert PatternFeatures(min_length=2).fit_transform([[1], [2]]).shape == (2, 0)


@pytest.mark.parametrize("format_name", ["lists", "one-hot frame", "sparse"])
def test_pipeline_under_cross_validation(format_name):
    pipeline = make_pipeline(PatternFeatures(max_features=10), LogisticRegression(C=100))
    assert cross_val_score(pipeline, FORMATS[format_name], LABELS, cv=3, error_score="raise").min() == 1


def test_misuse_is_reported():
    with pytest.raises(NotFittedError):
        PatternFeatures().transform(BASKETS)
    with pytest.raises(ValueError, match="continuous"):
        PatternFeatures().fit(BASKETS, np.linspace(0, 1, len(BASKETS)))
    with pytest.raises(ValueError, match="inconsistent"):
        PatternFeatures().fit(BASKETS, LABELS[1:])
    with pytest.raises(ValueError, match="KBinsDiscretizer"):
        PatternFeatures().fit(MATRIX / 2)
    with pytest.raises(TypeError, match="list of items"):
        PatternFeatures().fit(BASKETS).transform(MATRIX)
    with pytest.raises(ValueError, match="max_features"):
        PatternFeatures(max_features=0).fit(BASKETS)
