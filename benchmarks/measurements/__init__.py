"""Each module here has `measure(quick)`, which sets up what it needs and yields rows of the table."""
