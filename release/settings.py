"""Reads the variables of `make release`, and refuses a bad one before anything is built."""

import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from webhook.model.finding import quoted
from webhook.sandbox.programs import find_programs

# Docker takes a first part with no dot or port for an account on Docker Hub, while Helm takes it for a host.
_HOST = r"(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)"
_REGISTRY = re.compile(rf"{_HOST}(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*")


class ReleaseError(Exception):
    """The release cannot continue. The message is shown to the user."""


@dataclass(frozen=True)
class Settings:
    registry: str
    builder: list[str]
    build_flags: list[str]
    push_flags: list[str]
    helm: str
    helm_flags: list[str]
    dist: Path


def read_settings(variables: Mapping[str, str]) -> Settings:
    def split(name: str) -> list[str]:
        try:
            return shlex.split(variables.get(name, ""))
        except ValueError as cause:
            raise ReleaseError(f"cannot read {name}: {cause}.") from None

    registry = variables.get("REGISTRY", "").rstrip("/")
    if not _REGISTRY.fullmatch(registry):
        raise ReleaseError(
            f"REGISTRY is {quoted(registry) if registry else 'not set'}. Set it to a host and an optional path, in "
            "lower case and with no scheme or tag, such as REGISTRY=registry.example.com/platform."
        )
    builder = split("BUILDER") or ["docker"]
    if not shutil.which(builder[0]):
        raise ReleaseError(f"cannot find {quoted(builder[0])}. Set BUILDER to docker, podman or buildah.")
    return Settings(
        registry=registry,
        builder=builder,
        build_flags=split("BUILD_FLAGS"),
        push_flags=split("PUSH_FLAGS"),
        helm_flags=split("HELM_FLAGS"),
        helm=shutil.which("helm") or str(find_programs().helm),
        dist=Path(variables.get("DIST") or "dist").absolute(),
    )
