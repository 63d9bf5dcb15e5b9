"""Clients that stop halfway, for the tests of both servers' limits."""

import re
import socket
import ssl
from pathlib import Path


def unverified():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


STRANGER = "127.0.0.2"  # A flood from the same address as an honest client could evict that client too.


def dial(port, tls=None, source="127.0.0.1"):
    sock = socket.create_connection(("127.0.0.1", port), timeout=60, source_address=(source, 0))
    return tls.wrap_socket(sock) if tls else sock


def build_head(path, size):
    lines = f"POST {path} HTTP/1.1", "Host: localhost", "Authorization: Bearer wrong", f"Content-Length: {size}"
    return "\r\n".join([*lines, "", ""]).encode()


def stall(port, path, size, tls=None, source="127.0.0.1"):
    """Send all of a request but its last byte."""
    sock = dial(port, tls, source)
    sock.sendall(build_head(path, size) + b" " * (size - 1))
    return sock


def is_waiting(sock):
    """Whether the server has neither answered nor closed the connection."""
    sock.setblocking(False)
    try:
        sock.recv(1)
    except (BlockingIOError, ssl.SSLWantReadError):
        return True
    except OSError:
        pass
    return False


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
