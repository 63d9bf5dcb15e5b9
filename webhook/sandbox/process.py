"""Runs other programs, and makes sure that they end when this process does."""

import os
import secrets
import shlex
import signal
import socket
import ssl
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

Command = Sequence[str | Path]

PATIENCE = 120.0  # The timeout in seconds. It can be long, because only a failure waits for all of it.

# These are below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
PORTS = range(12000, 30000)

# Children do not inherit these variables. The API server would call the webhook through a proxy, and the other
# variables could point a program at the user's real cluster.
_NOT_INHERITED = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "KUBECONFIG", "KUBERNETES_", "HELM_", "ETCD_")
_ports_given: set[int] = set()


class SandboxError(Exception):
    """The sandbox cannot continue. The message is shown to the user."""


class Process:
    """A server that logs to a file, and that ends when this process ends, even by SIGKILL.

    The server shares a process group with a watchdog: a shell that reads a pipe from this process. When this process
    ends for any reason, the kernel closes the pipe and the shell kills the group. The separate group also keeps Ctrl-C
    from stopping the servers in the wrong order.
    """

    def __init__(self, name: str, command: Command, log: Path, env: Mapping[str, str] | None = None) -> None:
        self.name = name
        self.log = log
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            with log.open("ab") as output:
                self._child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=environment(env),
                    process_group=self._watchdog.pid,
                )
        except OSError as cause:
            self._watchdog.communicate()
            raise SandboxError(f"cannot start {name}: {cause}") from cause

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def status(self) -> int | None:
        """The exit status, or None while it runs."""
        return self._child.poll()

    def wait_until(self, ready: Callable[[], object], goal: str) -> None:
        """Wait until `ready()` is true. Raises SandboxError, with the log, if the server exits or time runs out."""
        deadline = time.monotonic() + PATIENCE
        while not ready():
            if self.status is not None:
                raise SandboxError(f"{self.name} exited with status {self.status}. {self._quote_log()}")
            if time.monotonic() > deadline:
                raise SandboxError(f"{self.name} did not {goal} within {PATIENCE:.0f} s. {self._quote_log()}")
            time.sleep(0.1)

    def stop(self, grace: float = 30) -> None:
        """Stop the server as the kubelet would: SIGTERM, then SIGKILL after `grace` seconds."""
        self._child.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self.kill()

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()
        if self._watchdog.returncode is None:
            self._watchdog.communicate()

    def _quote_log(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()[-10:]
        return "\n  ".join(["Its log ends:", *(line[:400] for line in lines)])


def run(command: Command, stdin: str = "", *, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Run a client program such as kubectl, and wait for it to exit."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", env=environment(), timeout=PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as cause:
        raise SandboxError(f"cannot run {name}: {cause}") from cause
    if check and done.returncode:
        arguments = shlex.join(str(argument) for argument in command[1:] if not str(argument).startswith("--"))
        raise SandboxError(f"{name} {arguments} failed:\n{done.stderr.strip()}")
    return done


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith(_NOT_INHERITED)}
    return {**inherited, **(extra or {})}


def fetch(port: int, path: str, ca_file: Path | None = None, **headers: str) -> bytes | None:
    """Return the body of a 200 response from this machine, or None. With no CA, any certificate is accepted."""
    try:
        trust = ssl.create_default_context(cafile=ca_file) if ca_file else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if not ca_file:
            trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
        with closing(HTTPSConnection("127.0.0.1", port, timeout=30, context=trust)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.read() if response.status == 200 else None
    except (OSError, HTTPException):
        return None


def free_port() -> int:
    """Return a port that nothing listens on, and that this process has not returned before."""
    for _ in range(1000):
        port = secrets.choice(PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port
    raise SandboxError("cannot find a free port on 127.0.0.1")
