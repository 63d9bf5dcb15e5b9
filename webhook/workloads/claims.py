"""The PersistentVolumeClaims that a workload mounts, and those that will be created for it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.model.quantity import parse, render
from webhook.model.tree import Path, dig
from webhook.workloads.workload import Role, Workload


class Claim(NamedTuple):
    field: str
    size: int  # Zero if it cannot be read.
    storage_class: str  # Empty if the claim names none.


def claims_of(workload: Workload) -> Iterator[Claim]:
    """Each claim that is written in the workload, once, however many pods get one like it."""
    yield from shared_claims(workload)
    for role in workload.roles:
        yield from ephemeral_claims(role)


def shared_claims(workload: Workload) -> Iterator[Claim]:
    """Those that the workload's controller creates once for all of its pods."""
    return (_claim(field, spec) for field, spec in workload.claim_specs)


def ephemeral_claims(role: Role) -> Iterator[Claim]:
    """Those that Kubernetes creates for each pod."""
    volumes = role.pod["spec"].get("volumes")
    for index, volume in enumerate(volumes if type(volumes) is list else ()):
        if spec := dig(volume, "ephemeral", "volumeClaimTemplate", "spec"):
            yield _claim(role.field("spec", "volumes", index, "ephemeral", "volumeClaimTemplate", "spec"), spec)


def mounted_claims(role: Role) -> list[tuple[str, Path]]:
    """List the names of the claims that its pods mount, each with its path in the pod template."""
    claims: list[tuple[str, Path]] = []
    volumes = role.pod["spec"].get("volumes")
    for index, volume in enumerate(volumes if type(volumes) is list else ()):
        source = volume.get("persistentVolumeClaim") if type(volume) is dict else None
        if type(source) is dict and type(name := source.get("claimName")) is str and name:
            claims.append((name, ("spec", "volumes", index, "persistentVolumeClaim", "claimName")))
    return claims


def render_size(amount: int) -> str:
    return render("ephemeral-storage", amount)


def _claim(field: str, spec: Any) -> Claim:
    try:
        size = max(0, parse(str(dig(spec, "resources", "requests", "storage"))))
    except ValueError:
        size = 0
    return Claim(field, size, str(dig(spec, "storageClassName") or ""))
