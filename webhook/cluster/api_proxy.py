"""Calls to the API server on someone else's behalf.

An `ApiProxy` knows where the API server is and how to trust it, and holds no credential. That is why it is not a
`Client`: a client certificate in the connection pool would outrank every caller's token. It never repeats a request.
A 429 goes back to the caller, with its `Retry-After` header.
"""

import json
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import aiohttp
from msgspec.structs import replace
from yarl import URL

from webhook import __version__
from webhook.cluster.connection import load_configuration, parse_address
from webhook.cluster.discovery import explain_not_found, names_an_object
from webhook.cluster.errors import ApiError, NoCluster, NotServed
from webhook.cluster.kubeconfig import Cluster, Context, NoKubeconfig, User, find_context
from webhook.model import deep_json
from webhook.model.kinds import Ref
from webhook.model.tree import Json

TIMEOUT = 30.0


class Trust:
    """The certificate authorities that may vouch for the API server. It follows their file when that is replaced."""

    def __init__(self, file: str | None, *, verify: bool) -> None:
        self._file, self._verify = file, verify
        self._authorities = self._read()
        self._context = self._build()

    def reload(self) -> ssl.SSLContext:
        with suppress(OSError):  # While the file is missing or half written, the previous authorities stay.
            if (authorities := self._read()) != self._authorities:
                self._context, self._authorities = self._build(), authorities
        return self._context

    def _read(self) -> bytes:
        return Path(self._file).read_bytes() if self._file else b""

    def _build(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._file)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 rejects older clusters' valid chains.
        if not self._verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: URL
    authorities: Trust
    server_name: str | None = None
    proxy: str | None = None

    @property
    def trust(self) -> ssl.SSLContext:
        """Pass this with each request, since it changes when the cluster's CA rotates."""
        return self.authorities.reload()


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    headers: tuple[tuple[bytes, bytes], ...]  # Names are in lower case.


async def locate(kubeconfig: str | None = None, address: str | None = None) -> Endpoint:
    """Find the API server that kubectl would call. `address` replaces where it is. No user of a kubeconfig is used."""
    try:
        context = find_context(kubeconfig)
    except NoKubeconfig:
        if not address:
            raise
        context = Context("the API server's address", Cluster())
    try:
        url = parse_address(address or context.cluster.server)
    except ValueError as cause:
        raise NoCluster(str(cause)) from cause
    try:
        configuration = await load_configuration(replace(context.cluster, server=str(url)), User())
        trust = Trust(configuration.ssl_ca_cert, verify=configuration.verify_ssl)
    except Exception as cause:  # For a bad file, the loader can raise any error of base64 or ssl.
        raise NoCluster(f"cannot use {context.source}: {cause}") from cause
    return Endpoint(url, trust, configuration.tls_server_name, configuration.proxy)


class ApiProxy:
    def __init__(self, endpoint: Endpoint, timeout: float = TIMEOUT) -> None:
        self._endpoint = endpoint
        self._timeout = timeout

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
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
        reply = await self._send(token, method, steps, query, body)
        if reply.status == 404 and not names_an_object(reply.body):
            failure = await explain_not_found(
                ref.kind._replace(versions=ref.kind.versions[:1]), partial(self._read, token)
            )
            if not isinstance(failure, NotServed):
                raise ApiError(failure.status if failure.status == 504 else 502, str(failure))
        return reply

    async def _read(self, token: str, path: str) -> Json:
        reply = await self._send(token, "GET", tuple(path.split("/")), {}, None)
        with suppress(json.JSONDecodeError):
            if reply.status == 200:
                answer: Json = deep_json.loads(reply.body)
                return answer
        raise ApiError(reply.status, f"cannot tell which kinds the cluster serves: the answer was {reply.status}")

    async def _send(
        self, token: str, method: str, steps: tuple[str, ...], query: Mapping[str, str | int], body: bytes | None
    ) -> Reply:
        try:
            async with self._session.request(
                method,
                self._endpoint.url.joinpath(*filter(None, steps)),
                params=query,
                data=body,
                headers={"Authorization": f"Bearer {token}"},
                allow_redirects=False,
                ssl=self._endpoint.trust,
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
