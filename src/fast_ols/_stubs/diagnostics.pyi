"""Sums over the rows for diagnostic tests."""
