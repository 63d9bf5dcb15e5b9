"""A stand-in for the dashboard of every Ray cluster. KubeRay is told to use it as its HTTP proxy."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

APPLICATION = "app"


class RayDashboard(ThreadingHTTPServer):
    """The Serve application is always running, and a job is running until a test ends it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.job_statuses = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer(self, path):
        if not path.startswith("/api/jobs/"):
            return {"applications": {APPLICATION: {"status": "RUNNING", "deployments": {}}}}
        return {"status": self.job_statuses.get(path.split("/")[3], "RUNNING"), "stopped": True}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.dumps(self.server.answer(urlsplit(self.path).path)).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_POST = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass
