"""The upstream programs and their checkouts, which live outside the repository."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from webhook.model.kinds import Kind

VARIABLE = "GANGKEEPER_UPSTREAM"


@dataclass(frozen=True)
class Project:
    """An operator or a scheduler. A test file lists those that it needs in `PROJECTS`."""

    programs: tuple[str, ...] = ()  # Files in bin/.
    crds: tuple[str, ...] = ()  # Files or folders in src/.
    start: Callable = lambda programs: None  # Starts it with the given `Programs`.
    workloads: tuple[Kind, ...] = ()  # The kinds that are deleted after each test.
    groups: tuple[Kind, ...] = ()  # The kinds of PodGroup, of which none may be left after a test.
    workload_label: str = ""  # The label with the name of a pod's workload.
    role_label: str = ""  # The label with the name of a pod's role.


@dataclass(frozen=True)
class Upstream:
    root: Path

    def program(self, name):
        return self.root / "bin" / name

    def source(self, path):
        return self.root / "src" / path

    def crds(self, projects):
        paths = [self.source(path) for project in projects for path in project.crds]
        return [file for path in paths for file in (sorted(path.glob("*_*.yaml")) if path.is_dir() else [path])]

    def missing(self, projects):
        programs = {name for project in projects for name in project.programs}
        sources = {path for project in projects for path in project.crds}
        absent = [f"bin/{name}" for name in programs if not os.access(self.program(name), os.X_OK)]
        return sorted(absent + [f"src/{path}" for path in sources if not self.source(path).exists()])


UPSTREAM = Upstream(Path(os.environ.get(VARIABLE) or "~/.cache/gangkeeper/upstream").expanduser().absolute())
