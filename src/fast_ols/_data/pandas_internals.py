"""All that leans on pandas' private attributes. Its public ways copy, or take 10 µs a column."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np


def whole_matrix(frame: Any) -> Any:
    """The numbers of a frame that holds them in one array, in its columns' order. Else None."""
    blocks = frame._mgr.blocks
    if len(blocks) != 1:
        return None
    places = blocks[0].mgr_locs.indexer
    if not isinstance(places, slice) or places.step != 1:
        return None
    values = blocks[0].values
    return values.T if isinstance(values, np.ndarray) and values.dtype.kind in "fiub" else None


def numeric_runs(frame: Any, places: Sequence[int]) -> Iterator[Any]:
    """A matrix for each run of plain numeric columns that lie together, and the others' places."""
    manager = frame._mgr
    block_of, place_in_block = manager.blknos.tolist(), manager.blklocs.tolist()
    # Along a run, the place in the block rises in step with the place in the result.
    runs = [(block_of[place], place_in_block[place] - j) for j, place in enumerate(places)]
    end = 0
    for (block, offset), run in groupby(runs):
        start, end = end, end + len(list(run))
        values = manager.blocks[block].values
        if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
            yield values[offset + start : offset + end].T
        else:
            yield from places[start:end]


def masked_piece(values: Any) -> Any:
    """The numbers of a nullable array, with its mask if it has a null."""
    return (values._data, values._mask) if values._mask.any() else values._data
