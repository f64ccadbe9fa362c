"""Turns a formula and a frame into columns for the core.

formulaic parses the formula and provides its transforms and contrasts. The columns are assembled
here, since its model matrix is a float64 copy of the data, encodes a null or unseen category as the
reference level, and learns transforms and levels from rows that the fit leaves out.
"""
