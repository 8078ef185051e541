"""A scikit-learn transformer whose features are mined itemsets. It needs the extra `dfmine[sklearn]`."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

import dfmine
from dfmine import _matrices, _native
from dfmine._runner import get_default_runner

__all__ = ["PatternFeatures"]

# `diverse_patterns` selects each feature among this number of the best patterns.
CANDIDATES_PER_FEATURE = 10


class PatternFeatures(TransformerMixin, BaseEstimator):
    """Mines itemsets in `fit`, and tells in `transform` which of them each sample contains.

    A sample is a list of items, a row of a one-hot frame or matrix, or a row of a frame or an array of categories,
    whose items are `column=value`. With `y`, the features are the itemsets with the lowest p-values for each class
    against the others, and without `y` the most frequent ones. An itemset is demoted if it occurs in nearly the same
    samples as a better one.

    Args:
        max_features: The maximum number of features.
        min_support: The minimum fraction of the samples that contain a feature.
        min_length: The minimum number of items in a feature.
        max_length: The maximum number of items in a feature.

    Attributes:
        patterns_: The items of each feature, as a list of tuples.
    """

    def __init__(
        self, max_features: int = 100, min_support: float = 0.01, min_length: int = 1, max_length: int = 3
    ) -> None:
        self.max_features = max_features
        self.min_support = min_support
        self.min_length = min_length
        self.max_length = max_length

    def fit(self, X: Any, y: Any = None) -> PatternFeatures:
        """Mines the features. `y` has the class of each sample."""
        for name in ("max_features", "min_length", "max_length"):
            check_scalar(getattr(self, name), name, numbers.Integral, min_val=1)
        self._sample_format = detect_sample_format(X)
        matrix = self._encode_samples(X, reset=True)
        targets: list[Any] = [None]
        if y is not None:
            y = column_or_1d(y)
            check_classification_targets(y)
            check_consistent_length(matrix, y)
            targets = [y == label for label in np.unique(y)]
            if len(targets) < 2:
                raise ValueError(f"y has {len(targets)} class; expected at least 2")

        rows = [row for is_target in targets for row in self._select_patterns(matrix, is_target)]
        rows.sort(key=lambda row: -row["gain"])
        self._pattern_codes = list(dict.fromkeys(row["items"] for row in rows))[: self.max_features]
        self.patterns_ = self._decode_patterns()
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Returns a matrix of 0 and 1, with a row for each sample and a column for each of `patterns_`."""
        check_is_fitted(self, "patterns_")
        matrix = self._encode_samples(X, reset=False)
        shape = (matrix.shape[0], len(self.patterns_))
        if 0 in shape:
            return sparse.csr_matrix(shape)
        patterns = {"items": self._pattern_codes, "feature": range(len(self.patterns_))}
        matches = dfmine.match_patterns(create_sample_table(matrix), id="id", items="items", patterns=patterns)
        rows = matches.select("id", "feature").collect()._rows
        indices = tuple(np.frombuffer(rows.get_column(index).to_bytearray(), np.int64) for index in range(2))
        return sparse.csr_matrix((np.ones(rows.row_count), indices), shape)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Returns names such as `bread & butter`. `input_features` names the columns of a matrix."""
        check_is_fitted(self, "patterns_")
        if input_features is not None and len(input_features) != getattr(self, "n_features_in_", len(input_features)):
            raise ValueError(f"input_features has {len(input_features)} names; expected {self.n_features_in_}")
        return np.array([" & ".join(map(str, items)) for items in self._decode_patterns(input_features)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _encode_samples(self, X: Any, reset: bool) -> Any:
        """Returns a sparse matrix with a column for each item of the training samples.

        The search sees only the indices of those columns, so the types of a fold cannot differ from those in `fit`.
        """
        if self._sample_format == "one-hot":
            values = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan")
            return sparse.csr_matrix(values > 0)
        if self._sample_format == "categories":
            rows = validate_data(self, X, reset=reset, dtype=object, ensure_all_finite=False)
            samples = [[entry for entry in enumerate(row) if not is_missing(entry[1])] for row in rows.tolist()]
        else:
            samples = list_items(X)
        if reset:
            items = sorted(set(chain.from_iterable(samples)), key=str)
            self._codes_by_item = {item: code for code, item in enumerate(items)}

        codes = [[self._codes_by_item[item] for item in sample if item in self._codes_by_item] for sample in samples]
        offsets = np.cumsum([0, *map(len, codes)])
        cells = (np.ones(offsets[-1], bool), np.fromiter(chain.from_iterable(codes), np.int64), offsets)
        return sparse.csr_matrix(cells, (len(samples), len(self._codes_by_item)))

    def _decode_patterns(self, column_names: Any = None) -> list[tuple[Any, ...]]:
        if self._sample_format == "lists":
            items: Any = list(self._codes_by_item)
        else:
            if column_names is None:
                column_names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
            items = list(column_names)
            if self._sample_format == "categories":
                items = [f"{items[index]}={value}" for index, value in self._codes_by_item]
        return [tuple(items[code] for code in codes) for codes in self._pattern_codes]

    def _select_patterns(self, matrix: Any, is_target: np.ndarray | None) -> list[dict[str, Any]]:
        """Returns the `items` and the `gain` of up to `max_features` patterns, the best one first."""
        samples = create_sample_table(matrix, is_target)
        contrast = None if is_target is None else "is_target"
        # No item can be removed from a generator, so it is the most general description of its samples.
        patterns = dfmine.generator_itemsets(samples, min_support=self.min_support, contrast=contrast, items="items")
        patterns = patterns.filter("length BETWEEN $1 AND $2", self.min_length, self.max_length)
        if contrast:
            patterns = patterns.filter("target_support > other_support")
        score = "log_p_value" if contrast else "count"
        candidates = patterns.sort(score, "length", "items", descending=[not contrast, False, False])
        candidates = candidates.limit(self.max_features * CANDIDATES_PER_FEATURE).select("items", score)
        selection = dfmine.diverse_patterns(samples, patterns=candidates, k=self.max_features, by=score, items="items")
        return selection.sort("rank").select("items", "gain").to_dicts()


def detect_sample_format(X: Any) -> str:
    """Returns "lists", "one-hot" or "categories"."""
    if sparse.issparse(X):
        return "one-hot"
    if not is_table(X):
        return "lists"
    values = np.asarray(X)
    if values.dtype.kind in "OUS":
        if values.shape[1] == 1 and any(is_list(value) for value in values[:, 0]):
            return "lists"
        distinct_values = set(values.ravel().tolist())
    else:
        distinct_values = set(values[(values != 0) & (values != 1)].tolist())
    distinct_values = {value for value in distinct_values if not is_missing(value)}
    for value in distinct_values:
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(f"X has the value {value}; expected categories. Bin it, for example with KBinsDiscretizer")
    return "one-hot" if distinct_values <= {0, 1} else "categories"


def list_items(X: Any) -> list[list[Any]]:
    """`X` has a list of items for each sample, or is a table with one column of such lists."""
    samples = np.asarray(X)[:, 0] if is_table(X) and X.shape[1] == 1 else X
    samples = [[] if not is_list(sample) and is_missing(sample) else sample for sample in samples]
    if (is_table(X) and X.shape[1] != 1) or not all(map(is_list, samples)):
        raise TypeError(f"X is a {type(X).__name__} of another format; expected a list of items for each sample")
    return [[item for item in sample if not is_missing(item)] for sample in samples]


def is_table(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value  # noqa: PLR0124


def create_sample_table(matrix: Any, is_target: np.ndarray | None = None) -> dfmine.Result:
    ids = _matrices.convert_array(np.arange(matrix.shape[0], dtype=np.int64))
    columns = [("id", ids), ("items", _matrices.convert_sparse_matrix(matrix))]
    if is_target is not None:
        columns.append(("is_target", _matrices.convert_array(is_target)))
    # A note such as "no patterns satisfy the WHERE clause" would describe a query that the user did not write.
    return dfmine.Result(get_default_runner().without_notes(), _native.Rows(columns, 0).to_plan())
