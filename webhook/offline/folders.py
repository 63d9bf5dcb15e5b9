"""Tells the manifests in a folder from the other YAML and JSON files that a repository keeps beside them."""

import os
import re
from pathlib import Path
from typing import Any

from webhook.model.tree import dig
from webhook.offline.documents import Parsed, Unreadable, decode, parse, read_bytes, unreadable_for
from webhook.offline.unrendered import KUSTOMIZATIONS, unrendered_chart, unrendered_template
from webhook.workloads import INTEGRATIONS

_SUFFIXES = (".yaml", ".yml", ".json")
_TYPE_KEYS = [rf"""(?m)(^[ \t-]*|[{{,] *)["']?{key}["']?[ \t]*:""" for key in ("apiVersion", "kind")]
# A template's action that starts a line or a value, which no plain manifest has.
_ACTION = r"(?m)^[ \t-]*([\w./-]+: +)?\{[{%]"


def files_in(folder: str) -> tuple[list[str], list[Unreadable]]:
    """Lists the YAML and JSON files in a folder and below it, in order, and the folders that could not be listed.

    Hidden files and folders are left out.
    """
    files: list[str] = []
    failures: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=failures.append):
        folders[:] = [name for name in folders if not name.startswith(".")]
        # Unlike Path.is_file, isfile does not raise an error in a folder that may be listed but not entered.
        place, is_closed = Path(parent), not os.access(parent, os.X_OK)
        paths = (str(place / name) for name in names if _may_be_input(name))
        files += (path for path in paths if is_closed or os.path.isfile(path))  # noqa: PTH113
    return sorted(files), [unreadable_for(failure.filename, failure) for failure in failures]


def parse_if_manifest(file: str) -> Parsed | None:
    """Returns None for a file that is not a manifest.

    Raises Unrendered for a manifest's template, and Unreadable for a manifest with a syntax error.
    """
    data = read_bytes(file)
    if b"{{" in data and (chart := _find_chart(Path(file))):
        raise unrendered_chart(chart)
    try:
        parsed = parse(file, data)
    except Unreadable as unreadable:
        text = decode(data, "replace")
        if not all(re.search(key, text) for key in _TYPE_KEYS):
            return None
        raise unrendered_template(file) if _is_template(text, unreadable.line) else unreadable from None
    objects = [item for _, document in parsed.documents for item in _as_list(document) if _is_meant_as_object(item)]
    if any("{{" in str(dig(obj, "metadata", "name")) for obj in objects):
        raise unrendered_template(file)
    return parsed if objects else None


def _may_be_input(name: str) -> bool:
    return not name.startswith(".") and (name.lower().endswith(_SUFFIXES) or name in KUSTOMIZATIONS)


def _find_chart(file: Path) -> Path | None:
    """Returns the folder of the chart that has this file among its templates."""
    parents = (parent for parent in file.absolute().parents if parent.name == "templates")
    return next((parent.parent for parent in parents if parent.with_name("Chart.yaml").exists()), None)


def _is_template(text: str, failed_line: int | None) -> bool:
    """Braces in a quoted value or a comment elsewhere in the file must not hide a manifest's syntax error."""
    lines = dict(enumerate(text.split("\n"), start=1))
    return bool(re.search(_ACTION, text)) or "{{" in lines.get(failed_line or 0, "")


def _is_meant_as_object(document: Any) -> bool:
    """An object that lacks only its apiVersion or its kind is a manifest with a mistake, and must not be skipped."""
    if not isinstance(document, dict):
        return False
    keys = {key.lower() for key in document}
    if "apiversion" in keys:
        return "kind" in keys or {"metadata", "spec"} <= keys
    return {"metadata", "spec"} <= keys and any(document.get("kind") == kind.name for kind in INTEGRATIONS)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
