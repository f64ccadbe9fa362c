"""The progress bar of `fit_stream`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._errors import require

_SECONDS_BEFORE_PROGRESS = 2.0


@contextmanager
def progress_bar(
    progress: bool | None, label: str, total: int | None = None
) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each batch's rows."""
    from importlib.util import find_spec

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (progress or (progress is None and is_watched and find_spec("tqdm"))):
        yield lambda rows: None
        return
    delay = 0 if progress else _SECONDS_BEFORE_PROGRESS
    tqdm = require("tqdm", "stream").tqdm
    with tqdm(desc=label, total=total, unit=" rows", unit_scale=True, delay=delay) as bar:
        yield bar.update
