"""Where the API server is and how to trust it, for `gangkeeper api`, which holds no credential of its own."""

import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from yarl import URL

from webhook.cluster.connection import load_configuration, parse_address
from webhook.cluster.errors import NoCluster
from webhook.cluster.kubeconfig import Cluster, Context, NoKubeconfig, User, find_context


class Trust:
    """The certificate authorities that may vouch for the API server. It follows their file when that is replaced."""

    def __init__(self, file: str | None, *, verify: bool) -> None:
        self._file, self._verify = file, verify
        self._authorities = self._read()
        self._context = self._build()

    def reload(self) -> ssl.SSLContext:
        """Call this for each request, since the result changes when the cluster's CA rotates."""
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
    trust: Trust
    server_name: str | None = None
    proxy: str | None = None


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
