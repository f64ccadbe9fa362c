"""Reads what users pass: arrays, frames, labels and times."""
