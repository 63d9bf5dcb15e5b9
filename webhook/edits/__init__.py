"""Writes a plan into an object, and takes an earlier one out again."""
