"""Run `python -m webhook.chart` after a change to a table, values.yaml or the version. A test fails until you do."""

from webhook.chart.files import chart_files

for file, content in chart_files().items():
    file.write_text(content)
