"""Rows in memory, in streams and on Dask, behind one interface."""
