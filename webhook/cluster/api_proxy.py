"""Calls to the API server on someone else's behalf.

An `ApiProxy` knows where the API server is and how to trust it, and holds no credential. That is why it is not a
`Client`: a client certificate in the connection pool would outrank every caller's token. It never repeats a request.
A 429 goes back to the caller, with its `Retry-After` header.
"""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from os import environ
from pathlib import Path
from typing import Any, Self

import aiohttp
from kubernetes.aio.client import Configuration
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger
from yarl import URL

from webhook import __version__
from webhook.cluster.errors import ApiError, NoCluster
from webhook.cluster.http_proxy import proxy_for
from webhook.model.finding import quoted
from webhook.model.kinds import Ref

POD_CA = Path("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
TIMEOUT = 30.0

_DEFAULT_KUBECONFIG = "~/.kube/config"


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: URL
    trust: ssl.SSLContext
    server_name: str | None = None
    proxy: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    headers: tuple[tuple[bytes, bytes], ...]  # Names are in lower case.


async def locate(kubeconfig: str | None = None, address: str | None = None) -> Endpoint:
    """The API server of a kubeconfig, of the default one, or of this pod. `address` replaces where it is."""
    configuration = Configuration()
    configuration.host = configuration.proxy = None
    files = kubeconfig or environ.get("KUBECONFIG")
    try:
        if not files and (host := environ.get("KUBERNETES_SERVICE_HOST")):
            port = int(environ.get("KUBERNETES_SERVICE_PORT") or 443)
            configuration.host = str(URL.build(scheme="https", host=host, port=port))
            configuration.ssl_ca_cert = str(POD_CA)
        elif not await _load_without_users(files or _DEFAULT_KUBECONFIG, configuration) and (files or not address):
            raise FileNotFoundError("no such file")
        trust = _trust(configuration)
    except Exception as cause:  # For a bad file, the loader can raise any error of YAML, base64 or ssl.
        source = files or (POD_CA if environ.get("KUBERNETES_SERVICE_HOST") else _DEFAULT_KUBECONFIG)
        raise NoCluster(f"cannot use {source}: {cause}") from cause
    url = _url(address or configuration.host or "")
    return Endpoint(url, trust, configuration.tls_server_name, configuration.proxy or proxy_for(url, environ))


async def _load_without_users(files: str, configuration: Any) -> bool:
    """False if no file exists. With no users, a kubeconfig supplies no token or certificate, and runs no plugin."""
    merged = KubeConfigMerger(files).config
    if merged is None:
        return False
    merged.value["users"] = [{"name": "nobody", "user": {}}]  # The loader needs one.
    for entry in merged.value["contexts"]:
        entry["context"].value["user"] = "nobody"
    await KubeConfigLoader(merged, config_base_path=None).load_and_set(configuration)
    return True


def _trust(configuration: Any) -> ssl.SSLContext:
    trust = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 rejects older clusters' valid chains.
    if not configuration.verify_ssl:
        trust.check_hostname = False
        trust.verify_mode = ssl.CERT_NONE
    return trust


def _url(address: str) -> URL:
    try:
        url = URL(address if "://" in address else f"https://{address}")
        if url.scheme in ("http", "https") and url.host:
            return url.with_user(None)  # A password in the address is a credential too.
    except ValueError:
        pass
    raise NoCluster(f"the API server's address must be host:port or a URL, but is {quoted(address)}")


class ApiProxy:
    def __init__(self, endpoint: Endpoint, timeout: float = TIMEOUT) -> None:
        self._endpoint = endpoint
        self._timeout = timeout

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._endpoint.trust),
            headers={
                "Accept": "application/json",
                "Content-Type": "application/json",
                "User-Agent": f"gangkeeper-api/{__version__}",
            },
            cookie_jar=aiohttp.DummyCookieJar(),  # A gateway's session cookie would pass from one caller to the next.
            timeout=aiohttp.ClientTimeout(total=self._timeout),
            max_field_size=2**16,  # One warning can be longer than the default allows.
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def call(
        self, token: str, method: str, ref: Ref, query: Mapping[str, str | int], body: bytes | None = None
    ) -> Reply:
        """Return the API server's answer, whatever its status. Raise ApiError (502 or 504) if there is none."""
        scope = ("namespaces", ref.namespace) if ref.namespace else ()
        steps = ("apis" if ref.kind.group else "api", ref.kind.api_version, *scope, ref.kind.plural, ref.name)
        try:
            async with self._session.request(
                method,
                self._endpoint.url.joinpath(*filter(None, steps)),
                params=query,
                data=body,
                headers={"Authorization": f"Bearer {token}"},
                allow_redirects=False,
                proxy=self._endpoint.proxy,
                server_hostname=self._endpoint.server_name,
            ) as response:
                headers = tuple((name.lower(), value) for name, value in response.raw_headers)
                return Reply(response.status, await response.read(), headers)
        except TimeoutError as cause:
            raise ApiError(504, f"the API server did not answer within {self._timeout:g} s") from cause
        except aiohttp.ClientResponseError as cause:
            raise ApiError(502, "the API server's answer is not valid HTTP") from cause
        except (aiohttp.ClientError, OSError) as cause:
            raise ApiError(502, f"cannot reach the API server: {str(cause) or type(cause).__name__}") from cause
