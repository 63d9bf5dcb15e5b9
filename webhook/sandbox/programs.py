"""Finds the Kubernetes programs, or installs them from conda-forge."""

import asyncio
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from webhook.sandbox.process import SandboxError

_SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager")
_NAMES = (*_SERVERS, "kubectl", "helm")
_KUBERNETES = "1.34"
_PACKAGES = (f"kubernetes-server {_KUBERNETES}.*", f"kubernetes-client {_KUBERNETES}.*", "etcd", "kubernetes-helm")


@dataclass(frozen=True, slots=True)
class Programs:
    etcd: Path
    api_server: Path
    controller_manager: Path
    kubectl: Path
    helm: Path
    scheduler: Path | None  # It is optional, because only the end of the demo needs it.


def find_programs() -> Programs:
    """Use the programs in KUBEBUILDER_ASSETS and PATH if all five are there, and install them otherwise.

    The installed programs come before PATH, so that their servers are not used with a kubectl of another version.
    """
    if sys.platform == "win32":
        raise SandboxError("Kubernetes' servers do not run on Windows. Use WSL, or try `gangkeeper check`.")
    assets, path = os.environ.get("KUBEBUILDER_ASSETS", ""), os.environ.get("PATH", "")
    paths = _search(assets, path)
    if len(paths) < len(_NAMES):
        paths = _search(assets, str(_find_installed() / "bin"), path)
    if missing := [name for name in _NAMES if name not in paths]:
        raise SandboxError(f"cannot find {', '.join(missing)}. Delete {_prefix()} to have it installed again.")
    scheduler = shutil.which("kube-scheduler", path=paths["kube-apiserver"].parent)  # So that their versions match.
    etcd, api_server, controller_manager, kubectl, helm = (paths[name] for name in _NAMES)
    return Programs(etcd, api_server, controller_manager, kubectl, helm, Path(scheduler) if scheduler else None)


def _search(*folders: str) -> dict[str, Path]:
    path = os.pathsep.join(filter(None, folders))
    return {name: Path(program).absolute() for name in _NAMES if (program := shutil.which(name, path=path))}


def _prefix() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache.absolute() / "gangkeeper" / f"kubernetes-{_KUBERNETES}"


def _find_installed() -> Path:
    """Install the programs if that has not been done, and return their folder.

    The marker file is written last, so an interrupted install starts again. A lock allows one install at a time.
    """
    import fcntl

    prefix = _prefix()
    marker = prefix / ".complete"
    if marker.exists():
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
            print(f"Installing Kubernetes {_KUBERNETES}, etcd and Helm into {prefix} (once).", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not marker.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(prefix))
                marker.touch()
    except Exception as cause:  # rattler's exceptions share no base class.
        raise SandboxError(
            f"cannot install from conda-forge: {cause}\n"
            f"Instead, you can put {', '.join(_NAMES)} on PATH or in the folder that KUBEBUILDER_ASSETS names."
        ) from cause
    return prefix


async def _install(prefix: Path) -> None:
    import rattler

    print("  Reading conda-forge's index...", file=sys.stderr)
    records = await rattler.solve(["conda-forge"], _PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  Fetching {len(records)} packages ({megabytes:.0f} MB)...", file=sys.stderr)
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())
