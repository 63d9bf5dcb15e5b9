"""Making, reading and rotating certificates. Nothing here does I/O or reads a clock."""
