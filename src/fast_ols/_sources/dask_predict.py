"""The old name of `predictions`."""

from .predictions import evaluate_lazily

__all__ = ["evaluate_lazily"]
