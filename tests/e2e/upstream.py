"""The upstream programs and their checkouts, which live outside the repository."""

import os
from dataclasses import dataclass
from pathlib import Path

VARIABLE = "GANGKEEPER_UPSTREAM"
PROGRAMS = (
    "jobset",
    "trainer",
    "vc-scheduler",
    "vc-controller-manager",
    "vc-webhook-manager",
    "kueue",
    "scheduler-plugins-scheduler",
    "scheduler-plugins-controller",
    "hivedscheduler",
)
CRDS = (
    "jobset/config/components/crd/bases",
    "trainer/manifests/base/crds",
    "volcano/config/crd/volcano/bases",
    "volcano/config/crd/jobflow/bases",
    "kueue/config/components/crd/bases",
    "scheduler-plugins/config/crd/bases",
)


@dataclass(frozen=True)
class Upstream:
    root: Path

    def program(self, name):
        return self.root / "bin" / name

    def source(self, path):
        return self.root / "src" / path

    def crds(self):
        return [file for folder in CRDS for file in sorted(self.source(folder).glob("*_*.yaml"))]

    def missing(self):
        programs = [f"bin/{name}" for name in PROGRAMS if not os.access(self.program(name), os.X_OK)]
        return programs + [f"src/{folder}" for folder in CRDS if not self.source(folder).is_dir()]


UPSTREAM = Upstream(Path(os.environ.get(VARIABLE) or "~/.cache/gangkeeper/upstream").expanduser().absolute())
