"""Finds upstream checkouts in `src/<project>` and programs in `bin/<program>`, if this machine has them."""

import os
from pathlib import Path

from webhook.sandbox.process import SandboxError, run

VARIABLE = "GANGKEEPER_UPSTREAM"

_CRDS = (
    "jobset/config/components/crd/bases/*.yaml",
    "kueue/config/components/crd/bases/*.yaml",
    "volcano/config/crd/volcano/bases/scheduling.volcano.sh_*.yaml",
)


def program(name: str) -> Path | None:
    path = _root() / "bin" / name
    return path if os.access(path, os.X_OK) else None


def crds() -> list[Path]:
    """Return the CRD files of JobSet, Kueue and Volcano, or an empty list if any of the three is missing."""
    found = [sorted((_root() / "src").glob(pattern)) for pattern in _CRDS]
    return [file for files in found for file in files] if all(found) else []


def version(project: str) -> str:
    try:
        return run(["git", "-C", _root() / "src" / project, "describe", "--tags", "--always"]).stdout.strip()
    except SandboxError:
        return "of unknown version"


def _root() -> Path:
    return Path(os.environ.get(VARIABLE) or "~/.cache/gangkeeper/upstream").expanduser().absolute()
