"""Following every change to a kind, since polling misses what lasts only a moment."""

import json
import threading
from contextlib import contextmanager

from tests.cluster import Cluster

_SECONDS = 2  # How long one request lasts, and so how long stopping can take.


@contextmanager
def watching(plane, kind, on_change):
    """Calls `on_change(client, event type, object)` from a thread, in order. What it raises is raised at the end."""
    path = f"/{'apis' if kind.group else 'api'}/{kind.api_version}/{kind.plural}"
    stopping, failures = threading.Event(), []

    def follow(client, version):
        try:
            while not stopping.is_set():
                query = {"watch": 1, "allowWatchBookmarks": 1, "resourceVersion": version, "timeoutSeconds": _SECONDS}
                with client.http.stream("GET", path, params=query) as response:
                    for event in map(json.loads, response.raise_for_status().iter_lines()):
                        assert event["type"] != "ERROR", event["object"]
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            on_change(client, event["type"], event["object"])
        except Exception as failure:
            failures.append(failure)

    with Cluster(plane) as client:
        now = client.request("GET", path, params={"limit": 1})["metadata"]["resourceVersion"]
        thread = threading.Thread(target=follow, args=(client, now), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
    if failures:
        raise failures[0]
