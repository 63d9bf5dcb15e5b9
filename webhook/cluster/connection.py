"""The connection pool and the credentials for one context. It follows a token or a certificate that is replaced."""

import asyncio
import base64
import logging
from ipaddress import ip_address
from os import environ
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config.kube_config import KubeConfigLoader
from msgspec.structs import replace
from yarl import URL

from webhook import __version__
from webhook.cluster.errors import ApiError, NoCluster
from webhook.cluster.exec_plugin import Credential, run_plugin
from webhook.cluster.http_proxy import proxy_for
from webhook.cluster.kubeconfig import Cluster, Context, User
from webhook.model.finding import quoted

log = logging.getLogger(__name__)


class Connection:
    def __init__(self, context: Context) -> None:
        self.impersonation: list[tuple[str, str]] = []  # The headers for the kubeconfig's `as` fields.
        self._source, self._cluster, self._user = context.source, context.cluster, context.user
        self._credential: Credential | None = None
        self._certificates: list[bytes] = []  # What the newest pool was made from.
        self._pools: list[Any] = []  # Only the last is used for new requests. The others may still carry a watch.
        self._last_fault = ""
        self._lock = asyncio.Lock()

    async def open(self) -> None:
        try:
            self.impersonation = _impersonate(self._user)
            self._user = _choose_credentials(self._user, parse_address(self._cluster.server))
            await self._sign_in()
            await self._reload()
        except Exception as cause:  # For a bad file, the loader can raise any error of base64, ssl or an OIDC issuer.
            raise NoCluster(f"cannot use {self._source}: {cause}") from cause

    async def close(self) -> None:
        for pool in self._pools:
            await pool.close()

    async def prepare(self) -> Any:
        """Return the `ApiClient` for the next request. The files are read each time, which costs far less than it."""
        async with self._lock:
            try:
                await self._sign_in()
            except (OSError, ValueError) as cause:
                raise ApiError(0, f"cannot renew the credentials: {cause}") from cause
            try:
                await self._reload()
                self._last_fault = ""
            except Exception as cause:  # A file can be missing or half written while it is being replaced.
                if str(cause) != self._last_fault:
                    log.warning("cannot reload the token or the certificates, so the previous ones stay: %s", cause)
                self._last_fault = str(cause)
            return self._pools[-1]

    def forget_credential(self) -> None:
        """Call this when the API server answers 401, so that the plugin runs again."""
        self._credential = None

    async def _sign_in(self) -> None:
        if self._user.plugin and (self._credential is None or self._credential.has_expired):
            self._credential = await asyncio.to_thread(run_plugin, self._user.plugin, self._cluster)

    async def _reload(self) -> None:
        user = _apply(self._credential, self._user) if self._credential else self._user
        token, certificates = _read_token(user), _read_certificates(self._cluster, user)
        if certificates != self._certificates:
            self._pools.append(await _create_pool(self._cluster, replace(user, token_file="", plugin=None)))
            self._certificates = certificates
        if token:
            self._pools[-1].configuration.api_key["BearerToken"] = f"Bearer {token}"


async def load_configuration(cluster: Cluster, user: User) -> Any:
    """Return the `kubernetes` package's Configuration."""
    url = parse_address(cluster.server)
    if cluster.insecure_skip_tls_verify and (cluster.certificate_authority or cluster.certificate_authority_data):
        raise ValueError("the cluster has both a certificate authority and insecure-skip-tls-verify")
    document = {
        "current-context": "chosen",
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        "clusters": [{"name": "chosen", "cluster": msgspec.to_builtins(replace(cluster, server=str(url)))}],
        "users": [{"name": "chosen", "user": msgspec.to_builtins(user)}],
    }
    configuration = Configuration()
    await KubeConfigLoader(document).load_and_set(configuration)
    configuration.proxy = cluster.proxy_url or proxy_for(url, environ)
    configuration.disable_strict_ssl_verification = True  # Python 3.13 rejects older clusters' valid chains.
    return configuration


def parse_address(address: str) -> URL:
    try:
        url = URL(address if "://" in address else f"https://{address}")
        if url.scheme in ("http", "https") and url.host:
            return url.with_user(None)  # A password in the address is a credential too.
    except ValueError:
        pass
    raise ValueError(f"the API server's address must be host:port or a URL, but is {quoted(address)}")


def _read_token(user: User) -> str:
    token = Path(user.token_file).read_text().strip() if user.token_file else user.token
    if user.token_file and not token:
        raise ValueError(f"{user.token_file} is empty")
    if not token.isprintable():
        raise ValueError("the token has a line break or another control character in it")
    return token


def _read_certificates(cluster: Cluster, user: User) -> list[bytes]:
    paths = (cluster.certificate_authority, user.client_certificate, user.client_key)
    return [user.client_certificate_data.encode(), *(Path(path).read_bytes() for path in paths if path)]


async def _create_pool(cluster: Cluster, user: User) -> Any:
    configuration = await load_configuration(cluster, user)
    configuration.connection_pool_maxsize = 0  # No limit: watches hold their connections for minutes.
    configuration.client_session_kwargs = {"trust_env": False}  # Otherwise aiohttp would choose a proxy again.
    pool = ApiClient(configuration)
    pool.user_agent = f"gangkeeper/{__version__}"
    return pool


def _choose_credentials(user: User, server: URL) -> User:
    """Keep the credentials that kubectl would use. It sends none without TLS, and we do so only to this machine."""
    if server.scheme != "https" and not is_loopback(server.host or ""):
        return User()
    if user.auth_provider and (name := user.auth_provider.get("name")) != "oidc":
        raise ValueError(f"kubectl no longer has the auth-provider {quoted(name)}. Use its credential plugin.")
    if user.token or user.token_file or user.username:
        return replace(user, plugin=None, auth_provider=None)
    return replace(user, plugin=None) if user.client_certificate or user.client_certificate_data else user


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _apply(credential: Credential, user: User) -> User:
    certificate, key = (
        base64.b64encode(pem.encode()).decode()
        for pem in (credential.client_certificate_data, credential.client_key_data)
    )
    return replace(user, token=credential.token, client_certificate_data=certificate, client_key_data=key)


def _impersonate(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    headers = [(name, value) for name, value in headers if value]
    if headers and not user.as_user:
        raise ValueError("as-uid, as-groups and as-user-extra need `as` too")
    if not all(value.isprintable() for _, value in headers):
        raise ValueError("a name in one of the `as` fields has a line break or another control character in it")
    return headers
