"""Covariances, tests and warnings, on top of the core's results."""
