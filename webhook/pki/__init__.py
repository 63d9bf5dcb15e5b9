"""Makes, reads and rotates certificates. Nothing here does I/O or reads a clock."""
