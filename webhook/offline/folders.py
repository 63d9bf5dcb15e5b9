"""Tells the manifests in a folder from the other YAML and JSON files that a repository keeps beside them."""

import re
from collections.abc import Iterator
from os.path import normpath
from pathlib import Path
from typing import Any

from webhook.model.tree import dig
from webhook.offline.documents import Parsed, Unreadable, decode, parse, read_bytes
from webhook.workloads import INTEGRATIONS

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")
_TYPE_KEYS = [rf"""(?m)(^[ \t-]*|[{{,] *)["']?{key}["']?[ \t]*:""" for key in ("apiVersion", "kind")]
# A template's action that starts a line or a value, which no plain manifest has.
_ACTION = r"(?m)^[ \t-]*([\w./-]+: +)?\{[{%]"


def files_in(folder: str) -> list[str]:
    """Lists the YAML and JSON files in a folder and below it, in order. Hidden files and folders are left out."""
    paths = (path for path in Path(folder).rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file())
    files = sorted(str(path) for path in paths if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    if not files:
        raise Unreadable(folder, None, "this folder has no .yaml, .yml or .json files")
    return files


def kustomize_files(files: list[str]) -> set[str]:
    """Picks out the kustomizations and their patches. A patch looks like a manifest, but is only a part of one."""
    kustomizations = [file for file in files if Path(file).name in _KUSTOMIZATIONS]
    patches = {normpath(Path(file).parent / patch) for file in kustomizations for patch in _patches_of(file)}
    return {*kustomizations, *(file for file in files if normpath(file) in patches)}


def parse_if_manifest(file: str) -> Parsed | None:
    """Returns None for a file that is not a manifest. A manifest with a syntax error still raises Unreadable."""
    data = read_bytes(file)
    if b"{{" in data and _is_in_a_chart(Path(file)):
        return None
    try:
        parsed = parse(file, data)
    except Unreadable as unreadable:
        text = decode(data, "replace")
        if all(re.search(key, text) for key in _TYPE_KEYS) and not _is_template(text, unreadable.line):
            raise
        return None
    objects = [each for _, document in parsed.documents for each in _as_list(document) if _is_meant_as_object(each)]
    is_template = any("{{" in str(dig(each, "metadata", "name")) for each in objects)
    return parsed if objects and not is_template else None


def _patches_of(kustomization: str) -> Iterator[str]:
    try:
        documents = parse(kustomization, read_bytes(kustomization)).documents
    except Unreadable:
        return
    for _, document in documents:
        for patch in (*_as_list(dig(document, "patches")), *_as_list(dig(document, "patchesStrategicMerge"))):
            if isinstance(path := dig(patch, "path") or patch, str):
                yield path


def _is_in_a_chart(file: Path) -> bool:
    return any(each.name == "templates" and each.with_name("Chart.yaml").exists() for each in file.absolute().parents)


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
