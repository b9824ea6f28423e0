"""Feynman–Kac particles, and where the floats of today will be."""
