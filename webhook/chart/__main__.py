"""Run `python -m webhook.chart` after a change to one of the tables. A test fails while the chart is out of date."""

from webhook.chart.files import chart_files

for file, content in chart_files().items():
    file.write_text(content)
