"""The version of saved state, in files and in pickles: see docs/formats.md."""

from typing import Any

VERSION = 2


def check_version(state: dict[str, Any], what: str) -> None:
    if state["version"] > VERSION:
        raise ValueError(
            f"{what} is from a newer fast_ols: its format is version {state['version']}, and this "
            f"one reads up to version {VERSION}. Upgrade fast_ols."
        )


def restore(kind: Any, state: dict[str, Any]) -> Any:
    """Rebuilds an object of the core that was sent to another process."""
    return kind.from_state(state)
