"""The version of saved state, in files and in pickles: see docs/formats.md."""

from typing import Any

VERSION = 1


def check_version(state: dict[str, Any], what: str) -> None:
    if state["version"] > VERSION:
        raise ValueError(
            f"{what} is from a newer fast_ols: its format is version {state['version']}, and this "
            f"one reads up to version {VERSION}. Upgrade fast_ols."
        )
