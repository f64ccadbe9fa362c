"""One argument's columns, where they lie."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .categories import Category, Variable


class Columns(NamedTuple):
    blocks: Any  # in the form that cpp/bindings/bindings.hpp describes
    rows: int
    count: int  # type: ignore[assignment]
    is_vector: bool
    names: tuple[str, ...] | None = None
    row_labels: Any = None  # a pandas index
    library: str | None = None  # of a frame or a series
    # Of a frame that has categorical columns: all its columns, and those by place in `blocks`.
    variables: tuple[Variable, ...] | None = None
    categories: Mapping[int, Category] = {}
