"""Gangkeeper. Every module here is private: docs/architecture.md lists what is public."""

__version__ = "0.2.0"
