"""The file that holds an `Accumulator`: see docs/formats.md."""

import os
from contextlib import suppress
from typing import IO, Any

import numpy as np

_FORMAT = "fast_ols.Accumulator"
_ZIP_START = b"PK\x03\x04"


def write(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """Whenever this stops, `path` holds either its old contents or the whole of the new."""
    import json
    import shutil

    from .saved_labels import to_json

    header = {"format": _FORMAT, **state}
    moments = header.pop("moments", {})
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fast_ols-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            np.savez(file, header=json.dumps(header, default=to_json), **moments)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename == draft:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            os.remove(draft)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The state that `write` was given. Nothing in the file is unpickled."""
    with open(os.fspath(path), "rb") as file:
        try:
            state = _read_archive(file) if _ZIP_START.startswith(file.read(4)) else None
        # zipfile has no base class for its complaints, and damage can provoke any of a dozen.
        except Exception as error:
            raise damaged(path) from error
    if state is None:
        raise ValueError(
            f"{os.fspath(path)!r} is not a saved Accumulator. Load a file from Accumulator.save."
        )
    return state


def damaged(path: str | os.PathLike[str]) -> ValueError:
    return ValueError(f"{os.fspath(path)!r} is truncated or damaged. Restore it from a copy.")


def _read_archive(file: IO[bytes]) -> dict[str, Any] | None:
    """The saved state, or None if the archive is intact but holds no Accumulator."""
    import json

    from .saved_labels import from_json

    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if (member := archive.zip.testzip()) is not None:  # type: ignore[union-attr]
            raise ValueError(f"{member} fails its checksum")
        try:
            state: dict[str, Any] = json.loads(archive["header"].item())
            if state["format"] != _FORMAT or not isinstance(state["version"], int):
                return None
        except (AttributeError, KeyError, TypeError, ValueError):
            return None
        arrays = {key: archive[key] for key in archive if key != "header"}
    state = {key: from_json(value) for key, value in state.items()}
    state["moments"] = {key: value if value.ndim else value.item() for key, value in arrays.items()}
    return state
