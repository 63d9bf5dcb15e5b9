"""`make release`: builds the wheel and the image, and pushes the image and the chart. See docs/releasing.md."""
