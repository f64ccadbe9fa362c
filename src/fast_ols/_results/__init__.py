"""The public classes that hold results."""
