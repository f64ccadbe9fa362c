"""The types of the compiled core, by topic."""
