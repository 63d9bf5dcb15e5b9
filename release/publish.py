"""The steps of a release. The chart is pushed last, so a version that has a chart is complete."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from release.chart import copy_with_image
from release.settings import ReleaseError, Settings
from webhook import __version__
from webhook.chart.files import chart_files
from webhook.sandbox.bundled import CHART

_ROOT = Path(__file__).parent.parent


def publish(settings: Settings) -> None:
    repository, charts = f"{settings.registry}/gangkeeper", f"oci://{settings.registry}/charts"
    image, chart = f"{repository}:{__version__}", f"{charts}/gangkeeper"
    if any(file.read_text() != content for file, content in chart_files().items()):
        raise ReleaseError("the chart is out of date. Run `.venv/bin/python -m webhook.chart`, and commit the result.")
    _run(settings.helm, "lint", "--quiet", CHART)
    refuse_released_version(settings, chart)

    _run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", settings.dist, _ROOT)
    build = ("build", "--file", _ROOT / "Containerfile", f"--label=org.opencontainers.image.version={__version__}")
    _run(*settings.builder, *build, "--tag", image, *settings.build_flags, _ROOT)
    with TemporaryDirectory() as folder:
        digest = push_image(settings, image, Path(folder, "digest"))
        pinned_chart = copy_with_image(Path(folder), repository, digest)
        _run(settings.helm, "package", pinned_chart, "--destination", settings.dist)
    _run(settings.helm, "push", settings.dist / f"gangkeeper-{__version__}.tgz", charts, *settings.helm_flags)

    install = ["helm", "install", "gangkeeper", chart, "--version", __version__, *settings.helm_flags]
    print(f"\nThe image is {image}@{digest}.\nThe wheel and the chart are in {settings.dist}. To install:\n")
    print(f"  {shlex.join(install)} -n gangkeeper-system --create-namespace --wait")


def refuse_released_version(settings: Settings, chart: str) -> None:
    """Some registries answer 401 or 403 for a repository that does not exist yet, so those count as "not found"."""
    show = [settings.helm, "show", "chart", chart, "--version", __version__, *settings.helm_flags]
    answer = subprocess.run(show, capture_output=True, text=True, check=False)
    if answer.returncode == 0:
        raise ReleaseError(
            f"{chart} already has version {__version__}, and a release is never replaced. "
            "Raise the version in webhook/__init__.py."
        )
    if not re.search(r"not found|status code 40[134]\b|\b40[134] [A-Z]", answer.stderr):
        raise ReleaseError(f"cannot read {chart}. Check REGISTRY, HELM_FLAGS and your login.\n{answer.stderr.strip()}")


def push_image(settings: Settings, image: str, digest_file: Path) -> str:
    """Return the digest that the registry has. Podman and Buildah write it to a file, and Docker prints it."""
    push = [*settings.builder, "push", *settings.push_flags]
    if "--digestfile" in subprocess.run([*push, "--help"], capture_output=True, text=True, check=False).stdout:
        _run(*push, "--digestfile", digest_file, image)
        return digest_file.read_text().strip()
    if not (digest := re.search(r"digest: (sha256:[0-9a-f]{64})", _run(*push, image, capture=True))):
        raise ReleaseError(
            f"{settings.builder[0]} did not print the image's digest. Do not give --quiet in PUSH_FLAGS."
        )
    return digest[1]


def _run(*command: str | Path, capture: bool = False) -> str:
    """Unlike the sandbox's programs, these get the user's proxy and Helm settings, and may take any time."""
    print("+", shlex.join(map(str, command)), flush=True)
    process = subprocess.run(command, stdout=subprocess.PIPE if capture else None, text=True, check=False)
    if process.returncode:
        raise ReleaseError(f"the command above failed with status {process.returncode}.")
    return process.stdout or ""
