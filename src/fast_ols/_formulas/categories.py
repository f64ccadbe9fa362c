"""Reads a column as categories, with its codes left where they lie if it has any."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .. import _core
from .._data.arrow import encodable
from .._data.categories import category_of

# Integers are their own codes if a table with an entry for each value up to the largest is small.
_ROWS_FOR_EACH_ENTRY = 64


class Codes(NamedTuple):
    codes: Any  # places in `labels`, or -1 for a null
    labels: list[Any]  # which need not all occur; one that is None does not
    # The labels are sorted, yet to be sorted, in their type's order, or in that of a ranking.
    order: Literal["sorted", "none", "declared", "ranked"]
    all_occur: bool = False  # whether each label but None is known to occur


def of_pandas(column: Any) -> Codes:
    """Of a Series of any type."""
    if isinstance(dtype := column.dtype, pd.CategoricalDtype):
        order: Any = "ranked" if dtype.ordered else "declared"
        return Codes(column.array.codes, dtype.categories.tolist(), order)
    if isinstance(dtype, np.dtype) and dtype.kind == "i" and len(column) > _ROWS_FOR_EACH_ENTRY:
        values = column.to_numpy()
        if (
            values.min() >= 0
            and (largest := int(values.max())) < len(values) // _ROWS_FOR_EACH_ENTRY
        ):
            return Codes(values, list(range(largest + 1)), "sorted")
    # pandas can sort labels of mixed types, but then makes a second array of codes.
    may_be_mixed = pd.api.types.is_object_dtype(dtype)
    codes, labels = pd.factorize(encodable(column), sort=may_be_mixed)
    codes = codes.astype(np.min_scalar_type(-len(labels) - 1))
    return Codes(codes, labels.tolist(), "sorted" if may_be_mixed else "none", all_occur=True)


def of_arrow(column: Any) -> Codes:
    """Of a polars or pyarrow column of text or categories."""
    category = category_of(column, encode=True)
    assert category is not None
    codes, labels = _joined(category.pieces), list(category.labels)
    if hasattr(column, "to_physical") and not category.is_declared:
        # polars shares its labels among columns, and None stands for those that this one lacks.
        return Codes(codes, labels, "none", all_occur=True)
    if None in labels:
        is_null = np.array([label is None for label in labels])
        if (is_null & _core.occurring_codes([[codes]], len(labels), None)).any():
            codes = np.append(np.where(is_null, -1, np.arange(len(labels))), -1)[codes]
    return Codes(codes, labels, "ranked" if category.is_declared else "none")


def _joined(pieces: Sequence[Any]) -> Any:
    """One array from Arrow's chunks, each of which may have bits that mark its valid rows."""
    if len(pieces) == 1 and isinstance(pieces[0], np.ndarray):
        return pieces[0] if len(pieces[0]) else np.empty(0, np.int8)
    chunks = [piece if isinstance(piece, tuple) else (piece, None) for piece in pieces]
    codes = np.concatenate([values for values, _ in chunks], dtype=np.int32, casting="unsafe")
    end = 0
    for values, validity in chunks:
        start, end = end, end + len(values)
        if validity is not None:
            bits, first, count = validity
            is_valid = np.unpackbits(bits, count=first + count, bitorder="little")[first:]
            codes[start:end][is_valid == 0] = -1
    return codes


def to_categorical(found: Codes) -> Any:
    distinct = list(dict.fromkeys(label for label in found.labels if label is not None))
    levels = pd.Index(sorted(distinct) if found.order == "none" else distinct)
    places = np.append(levels.get_indexer(pd.Index(found.labels, object)), -1).astype(np.int32)
    is_ranked = found.order == "ranked"
    return pd.Categorical.from_codes(places[found.codes], levels, is_ranked, validate=False)
