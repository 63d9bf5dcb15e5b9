"""Records the exact AdmissionReviews that a real API server sends for the benchmark's JobSets."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import orjson

from benchmarks import manifests
from benchmarks.cluster import new_cluster, require_admitted
from benchmarks.webhook_configuration import new_endpoint, register

HOOKS = ("mutate", "validate")


def file_for(folder: Path, hook: str, roles: int) -> Path:
    return folder / f"{hook}-{roles}-roles.json"


def record(folder: Path) -> None:
    bodies: dict[str, bytes] = {}

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            bodies[self.path[1:].partition("?")[0]] = body
            review = orjson.loads(body)
            review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
            answer = orjson.dumps(review)
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    folder.mkdir(parents=True, exist_ok=True)
    with new_cluster() as cluster:
        # Mutating webhooks are called in the order of their names, and this one must see what Gangkeeper is given.
        endpoint = new_endpoint(cluster, "before-gangkeeper")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(endpoint.certificate, endpoint.key)

        def capture(roles: int) -> None:
            def both_seen() -> bool:
                bodies.clear()
                jobset = manifests.jobset("decoder", manifests.GOVERNED, roles)
                require_admitted(cluster.api.create(jobset, dry_run=True).obj)
                return len(bodies) == len(HOOKS)

            cluster.wait_until(both_seen, "have its reviews recorded")
            for hook, body in bodies.items():
                file_for(folder, hook, roles).write_bytes(body)

        with ThreadingHTTPServer(("127.0.0.1", endpoint.port), Recorder) as server:
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                register(cluster, endpoint, manifests.GOVERNED)
                for roles in manifests.ROLES:
                    capture(roles)
            finally:
                server.shutdown()
