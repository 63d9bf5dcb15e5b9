"""Writes the parts of the Helm chart that follow the tables of kinds, schedulers and settings."""
