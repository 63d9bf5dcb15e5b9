"""Writes the chart's README from values.yaml. The comment directly above a key describes that key."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import yaml

from webhook import __version__
from webhook.model.tree import Json

_INTRODUCTION = f"""\
<!-- `python -m webhook.chart` writes this file from values.yaml. -->

# The Gangkeeper chart

This chart installs Gangkeeper {__version__}, an admission webhook that schedules training jobs all-or-nothing, or says
at once why not. It needs Kubernetes 1.30 or later. It does not install a gang scheduler.

`REGISTRY` is where `make release` has pushed the image and the chart:

```sh
helm install gangkeeper oci://$REGISTRY/charts/gangkeeper --version {__version__} \\
  -n gangkeeper-system --create-namespace --wait
kubectl label namespace ml gangkeeper.io/mode=audit   # Gangkeeper leaves a namespace alone until it has a mode.
```

A released chart names the image of its release by digest. The chart in the source tree has no image that can be pulled,
so set `image.repository` if you install that one.

The pages named below are in Gangkeeper's source tree. Start with `docs/installing.md`.

## Values

| Value | Default | Description |
|---|---|---|
"""


def write_readme(values: str) -> str:
    """`values` is the text of values.yaml."""
    return _INTRODUCTION + "".join(_write_rows(yaml.compose(values), yaml.safe_load(values), values.splitlines()))


def _write_rows(section: Any, defaults: Json, lines: list[str], prefix: str = "") -> Iterator[str]:
    """`section` is the YAML node that `defaults` was read from. Only the node knows each key's line."""
    for key, node in section.value:
        name, default = prefix + key.value.replace(".", r"\."), defaults[key.value]  # As `--set` spells it.
        description = _escape(_read_comment(lines[: key.start_mark.line]))
        if isinstance(default, dict) and default:
            if description:
                yield f"| **`{name}`** | | {description} |\n"
            yield from _write_rows(node, default, lines, f"{name}.")
        else:
            yield f"| `{name}` | {_escape(f'`{json.dumps(default)}`')} | {description} |\n"


def _read_comment(lines_above: list[str]) -> str:
    comment = list(takewhile(lambda line: line.startswith("#"), map(str.strip, reversed(lines_above))))
    return " ".join(line.lstrip("# ") for line in reversed(comment))


def _escape(text: str) -> str:
    """Keep Markdown from reading `<name>` as HTML or `*` as emphasis. A `|` ends a cell even inside backticks."""
    return re.sub(r"(`[^`]*`)|[<*_\[]", lambda match: match[1] or f"\\{match[0]}", text).replace("|", r"\|")
