"""Converts a one-hot matrix to a column with the list of items of each row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfmine._native import Column

MIN_WORD_SCAN_LENGTH = 128


@dataclass
class MatrixCells:
    """The cells of a matrix that are neither zero nor NaN. Each array has one element for each cell."""

    row_indices: np.ndarray
    column_indices: np.ndarray
    values: np.ndarray

    @classmethod
    def from_dense(cls, matrix: np.ndarray) -> MatrixCells:
        # Scanning in memory order is many times faster than `nonzero` on two dimensions.
        if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
            transposed = cls.from_dense(matrix.T)
            return cls(transposed.column_indices, transposed.row_indices, transposed.values)
        values = matrix.ravel()
        indices = find_nonzero_indices(values)
        row_indices, column_indices = np.divmod(indices, max(matrix.shape[1], 1))
        return cls(row_indices, column_indices, values[indices])

    def is_one_hot(self) -> bool:
        return bool((self.values == 1).all())

    def to_lists(self, row_count: int, labels: Column | None = None) -> Column:
        """The items are `labels`, or else the indices of the columns."""
        items = convert_array(self.column_indices[np.argsort(self.row_indices, kind="stable")].astype(np.int64))
        lengths = convert_array(np.bincount(self.row_indices, minlength=row_count).astype(np.int64))
        return Column.from_lists(lengths, items if labels is None else Column.from_dictionary(items, labels))


def convert_array(values: np.ndarray, owner: object = None) -> Column:
    """Shares the memory of `values` if it is contiguous. The column keeps `owner` alive."""
    return Column.from_numpy(np.ascontiguousarray(values, values.dtype.newbyteorder("=")), owner)


def find_nonzero_indices(values: np.ndarray) -> np.ndarray:
    """NaN counts as zero."""
    if values.itemsize == 1 and len(values) >= MIN_WORD_SCAN_LENGTH and values.flags.c_contiguous:
        return find_nonzero_bytes(values.view(np.uint8))
    indices = np.flatnonzero(values)
    return indices[~np.isnan(values[indices])]


def find_nonzero_bytes(values: np.ndarray) -> np.ndarray:
    """Skips eight zeros at a time. A one-hot matrix can have gigabytes of them."""
    tail_start = len(values) // 8 * 8
    words = values[:tail_start].view(np.uint64)
    word_indices = np.flatnonzero(words != 0)
    byte_indices = np.flatnonzero(words[word_indices].view(np.uint8) != 0)
    indices = word_indices[byte_indices >> 3] * 8 + (byte_indices & 7)
    return np.concatenate([indices, np.flatnonzero(values[tail_start:]) + tail_start])


def convert_dense_matrix(matrix: np.ndarray) -> Column:
    cells = MatrixCells.from_dense(np.asarray(np.ma.filled(matrix, 0)))
    if not cells.is_one_hot():
        raise ValueError(
            f"the matrix has the value {cells.values[cells.values != 1][0]}; expected only 0 and 1. If its values are "
            "quantities, pass matrix > 0, and if they are items, pass matrix.tolist()"
        )
    return cells.to_lists(len(matrix))


def convert_sparse_matrix(matrix: Any) -> Column:
    """A row contains the indices of the columns in which it is positive."""
    if matrix.ndim != 2:
        raise ValueError(f"the sparse array has the shape {matrix.shape}; expected two dimensions")
    cells = (matrix.tocsr() > 0).tocoo()
    return MatrixCells(cells.row, cells.col, cells.data).to_lists(matrix.shape[0])
