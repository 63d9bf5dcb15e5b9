"""The tables of chart values and of watches, which the chart and the cache follow."""
