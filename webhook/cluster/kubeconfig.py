"""Chooses the cluster, the user and the namespace that kubectl would choose.

The `kubernetes` package cannot do this step. It takes the current context from the last file in `KUBECONFIG`, where
kubectl takes it from the first, and its errors can quote a token. kubectl cannot either, because the image has none.
The tests compare each rule with kubectl.
"""

import os
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from yarl import URL

from webhook.cluster.errors import NoCluster
from webhook.model.finding import quoted
from webhook.model.tree import Json
from webhook.model.yaml_documents import Malformed, yaml_documents

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_USUAL_FILE = "~/.kube/config"


class Variable(Struct, frozen=True):
    name: str
    value: str = ""


class Plugin(Struct, frozen=True, rename="camel"):
    """The `exec` section of a user."""

    command: str
    api_version: str
    args: tuple[str, ...] | None = None
    env: tuple[Variable, ...] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] | None = None


class Cluster(Struct, frozen=True, rename="kebab", omit_defaults=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Json, ...] = ()


class User(Struct, frozen=True, rename="kebab", omit_defaults=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    auth_provider: Json | None = None
    plugin: Plugin | None = field(default=None, name="exec")
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(Struct, frozen=True):
    """Every path in it is absolute."""

    source: str  # What an error calls the files that it came from.
    cluster: Cluster
    user: User = User()
    namespace: str = "default"


class NoKubeconfig(NoCluster):
    """Nothing names a cluster, and no file was asked for."""


class _Names(Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct, frozen=True):
    name: str = ""
    cluster: Json | None = None
    user: Json | None = None
    context: Json | None = None


class _File(Struct, frozen=True, rename="kebab"):
    current_context: str | None = None
    clusters: tuple[_Entry, ...] | None = None
    users: tuple[_Entry, ...] | None = None
    contexts: tuple[_Entry, ...] | None = None


_Section = TypeVar("_Section", Cluster, User, _Names)


def find_context(kubeconfig: str | None = None, name: str | None = None) -> Context:
    """Read the file that is given, or those in `KUBECONFIG`, or the usual one. A pod's own account comes last."""
    listed = os.environ.get("KUBECONFIG", "")
    source = kubeconfig or listed or _USUAL_FILE
    paths = [kubeconfig] if kubeconfig else listed.split(os.pathsep) if listed else _find_the_usual_file()
    try:
        files = {Path(path).absolute(): _read(path) for path in paths if path and Path(path).exists()}
        name = name or next((file.current_context for file in files.values() if file.current_context), None)
        if name and files:
            return _resolve(source, files, name)
        if not name and _is_in_a_pod() and (files or not kubeconfig):
            return _context_of_the_pod()
    except (OSError, ValueError) as cause:
        raise NoCluster(f"cannot use {source}: {cause}") from cause
    if files:
        raise NoCluster(f"cannot use {source}: it has no current context. Set one with `kubectl config use-context`.")
    raise (NoCluster if kubeconfig or listed else NoKubeconfig)(f"cannot use {source}: no such file")


def _find_the_usual_file() -> list[str]:
    """`Path` would raise if the user has no home or may not enter it, and that must not stop a pod."""
    path = os.path.expanduser(_USUAL_FILE)  # noqa: PTH111
    return [path] if os.path.exists(path) else []  # noqa: PTH110


def _read(path: str) -> _File:
    try:
        return msgspec.convert(next(yaml_documents(Path(path).read_text("utf-8-sig")), (1, None))[1] or {}, _File)
    except Malformed as malformed:
        raise ValueError(f"line {malformed.line} of {path} is not valid YAML: {malformed.cause}") from None
    except (msgspec.ValidationError, UnicodeError) as cause:
        raise ValueError(f"{path} is not a kubeconfig: {cause}") from None


def _resolve(source: str, files: dict[Path, _File], name: str) -> Context:
    names, _ = _look_up(files, "context", name, _Names)
    cluster, folder = _look_up(files, "cluster", names.cluster, Cluster)
    if not cluster.server:
        raise ValueError(f"cluster {quoted(names.cluster)} has no server")
    cluster = _anchor(cluster, folder, "certificate_authority")
    user, folder = _look_up(files, "user", names.user, User)
    user = _anchor(user, folder, "token_file", "client_certificate", "client_key")
    if user.plugin and os.sep in user.plugin.command:  # A bare name is looked up in PATH.
        user = replace(user, plugin=replace(user.plugin, command=str(folder / user.plugin.command)))
    return Context(source, cluster, user, names.namespace or _namespace_of_the_pod() or "default")


def _look_up(files: dict[Path, _File], section: str, name: str, shape: type[_Section]) -> tuple[_Section, Path]:
    """The first file that has the name supplies the whole entry. Return it with the folder of that file."""
    for path, file in files.items():
        entries = [entry for entry in getattr(file, f"{section}s") or () if entry.name == name]
        if len(entries) > 1:
            raise ValueError(f"{path} has more than one {section} named {quoted(name)}")
        if entries:
            given = {key: value for key, value in (getattr(entries[0], section) or {}).items() if value is not None}
            try:
                return msgspec.convert(given, shape), path.parent
            except msgspec.ValidationError as cause:
                raise ValueError(f"{section} {quoted(name)} is not valid: {cause}") from None
    if shape is User:  # A context needs no user if its server is a proxy that adds the credentials.
        return shape(), Path()
    raise ValueError(f"there is no {section} named {quoted(name)}")


def _anchor(section: _Section, folder: Path, *fields: str) -> _Section:
    paths: dict[str, Any] = {name: str(folder / path) for name in fields if (path := getattr(section, name))}
    return replace(section, **paths)


def _is_in_a_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def _context_of_the_pod() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ.get("KUBERNETES_SERVICE_PORT") or 443)
    cluster = Cluster(str(URL.build(scheme="https", host=host, port=port)), str(SERVICE_ACCOUNT / "ca.crt"))
    user = User(token_file=str(SERVICE_ACCOUNT / "token"))
    return Context("the pod's service account", cluster, user, _namespace_of_the_pod() or "default")


def _namespace_of_the_pod() -> str:
    """In a pod with a token, kubectl also uses this for a kubeconfig's context that names no namespace."""
    if not (_is_in_a_pod() and (SERVICE_ACCOUNT / "token").exists()):
        return ""
    file = SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.read_text().strip() if file.exists() else "")
