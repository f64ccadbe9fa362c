"""The kinds of stream. Each module has a function `reader_for`, listed in ../streams.py."""
