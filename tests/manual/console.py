"""Runs the `console` blocks of the README and the two guides in a sandbox, as a reader would.

A line that starts with `$ ` is a command, and the lines up to the next command are its output. Blocks marked `sh` need
more than the sandbox, and are not run. Run `python -m tests.manual.console` to write the real output into the pages.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.gangkeeper import installed
from tests.manifests import manifest
from webhook.model import kinds
from webhook.sandbox import demo
from webhook.sandbox.control_plane import ControlPlane

ROOT = Path(__file__).parent.parent.parent
PAGES = ("README.md", "docs/running-a-job.md", "docs/installing.md")
STEP = re.compile(r"(?ms)^\$ (?P<command>[^\n]*)\n(?P<output>.*?)(?=^\n\$ |^```)")

_READS = re.compile(r"kubectl get |gangkeeper |.*--dry-run")
_WIDTH = 110


def volcano_configuration():
    values = yaml.safe_load((ROOT / "examples/install/volcano-values.yaml").read_text())
    return values["custom"]["scheduler_config_override"]


def only_reads(command):
    """Such a command can be repeated until the controllers have caught up."""
    return bool(_READS.match(command))


@contextmanager
def terminal():
    """Yield a function that runs a command in a new sandbox, and returns all that it prints."""
    with TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane, installed(plane) as gangkeeper:
        demo.set_up(plane)
        plane.kubectl("create", "namespace", "volcano-system")
        data = {"volcano-scheduler.conf": volcano_configuration()}
        gangkeeper.cluster.apply(manifest(kinds.CONFIG_MAP, "volcano-scheduler-configmap", "volcano-system", data=data))
        prelude = (
            f'gangkeeper() {{ {shlex.quote(sys.executable)} -m webhook "$@"; }}\n'
            f'kubectl() {{ {shlex.quote(str(plane.programs.kubectl))} "$@"; }}\n'
        )
        env = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": f"{folder}/cache", "COLUMNS": "120"}

        def run(command):
            shell = ["sh", "-c", f"exec 2>&1\n{prelude}{command}"]
            return subprocess.run(shell, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=False).stdout

        yield run


def _wrapped(output):
    lines = []
    for line in map(str.rstrip, output.splitlines()):
        indent = " " * (len(line) - len(line.lstrip()) + 2)
        lines += textwrap.wrap(
            line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        ) or [""]
    return "".join(f"{line}\n" for line in lines)


def _rewrite_pages():
    with terminal() as run:

        def with_real_output(step):
            time.sleep(3 if only_reads(step["command"]) else 0)
            return f"$ {step['command']}\n{_wrapped(run(step['command']))}"

        for page in PAGES:
            (ROOT / page).write_text(STEP.sub(with_real_output, (ROOT / page).read_text()))


if __name__ == "__main__":
    _rewrite_pages()
