"""Runs a program in a network namespace that has nothing but a loopback interface.

Some operators have no setting for the address of a listener, and KubeRay calls addresses that exist only in a real
cluster. In here, nothing else can reach them, and they can reach only the ports that a test forwards.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path


def command(channel, ports):
    """Return a command that sends a listener for each port to the Unix socket `channel`, and runs its arguments."""
    unshare = ("unshare", "--map-root-user", "--net", "--mount")
    return (*unshare, sys.executable, "-I", Path(__file__), channel, ",".join(map(str, ports)))


def receive_listeners(server, count):
    connection, _ = server.accept()
    with connection:
        return [socket.socket(fileno=each) for each in socket.recv_fds(connection, 1, count)[1]]


def _main(channel, ports, *program):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",")]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(channel)
        socket.send_fds(connection, [b"."], [each.fileno() for each in listeners])
    os.execvp(program[0], program)


if __name__ == "__main__":
    _main(*sys.argv[1:])
