"""The order and the pace of the work queue. Nothing here touches a cluster."""

import asyncio
import logging
import re
from collections import Counter
from pathlib import Path

import webhook
from webhook.cluster.errors import ApiError
from webhook.controllers import work
from webhook.controllers.work import Again, NotYet, TokenBucket, WorkQueue, count_call
from webhook.model import kinds
from webhook.model.kinds import Ref

NEVER = 1e-6  # A bucket with this rate gets no new token during a test.


def key(namespace, name="train"):
    return Ref(kinds.JOB, str(name), namespace)


def run_queue(reconcile, fill, until, retries_per_second=1000):
    """Return the keys in the order of their attempts, once `until` holds for that list."""
    attempts = []

    async def note(ref):
        attempts.append(ref)
        return reconcile(ref, attempts.count(ref))

    async def main():
        queue = WorkQueue(note, TokenBucket(retries_per_second), lambda: None)
        fill(queue)
        running = asyncio.create_task(queue.run(workers=1))
        async with asyncio.timeout(60):
            while not until(attempts):  # noqa: ASYNC110
                await asyncio.sleep(0.005)
        running.cancel()

    asyncio.run(main())
    return attempts


def succeed(ref, attempt):
    return None


def refuse(ref, attempt):
    count_call()
    raise ApiError(403, f"{ref.name} exceeded quota")


def test_a_namespace_does_not_wait_for_anothers_sweep():
    def fill(queue):
        for ref in (*(key("sweep", index) for index in range(500)), key("other")):
            queue.add(ref)

    assert run_queue(succeed, fill, lambda seen: len(seen) == 501).index(key("other")) == 1


def test_new_work_goes_before_the_backlog_but_does_not_starve_it():
    def fill(queue):
        for index in range(100):
            queue.add(key("ml", f"old-{index}"), urgent=False)
        for index in range(30):
            queue.add(key("ml", f"new-{index}"))
        queue.add(key("ml", "old-99"))

    order = run_queue(succeed, fill, lambda seen: len(seen) >= 130)
    assert Counter(ref.name[:3] for ref in order[:40]) == {"new": 30, "old": 10}
    assert order[40] == key("ml", "old-99")
    assert len(set(order)) == len(order)


def test_a_reconcile_runs_again_when_it_asks_to():
    def reconcile(ref, attempt):
        return Again(0.01) if attempt < 3 else None

    assert run_queue(reconcile, lambda queue: queue.add(key("ml")), lambda seen: len(seen) == 3) == [key("ml")] * 3


def test_retries_stop_when_the_tokens_run_out_and_first_attempts_go_on():
    def reconcile(ref, attempt):
        return Again(0.1) if ref.namespace == "clock" else refuse(ref, attempt)

    def fill(queue):
        for ref in (*(key("full", index) for index in range(100)), key("clock")):
            queue.add(ref)

    seen = run_queue(reconcile, fill, lambda seen: seen.count(key("clock")) >= 10, NEVER)
    assert sum(ref.namespace == "full" for ref in seen) == 100 + work._BURST


def test_a_retry_that_succeeds_or_makes_no_call_costs_no_token():
    def reconcile(ref, attempt):
        if attempt == 2:
            raise NotYet
        return refuse(ref, attempt) if attempt == 1 else count_call()

    def fill(queue):
        for index in range(50):
            queue.add(key("ml", index))

    assert len(run_queue(reconcile, fill, lambda seen: len(seen) >= 150, NEVER)) == 150


def test_a_repeated_failure_is_logged_once_and_then_as_a_count(caplog, monkeypatch):
    monkeypatch.setattr(work, "_LOG_EVERY", 0.5)

    def reconcile(ref, attempt):
        return refuse(ref, attempt) if attempt == 1 else None

    def fill(queue):
        for index in range(50):
            queue.add(key("full", index))

    def counted(_):
        return sum(int(line.split()[0]) if line[0].isdigit() else 1 for line in caplog.messages) == 50

    with caplog.at_level(logging.ERROR):
        run_queue(reconcile, fill, counted)
    assert caplog.messages[0] == "cannot reconcile Job full/0: 0 exceeded quota"
    assert "most recently for Job full/49" in caplog.messages[-1]
    assert len(caplog.messages) < 10


def test_only_the_work_queue_waits_and_only_the_recorder_creates_events():
    def files_with(pattern, folder):
        sources = (Path(webhook.__file__).parent / folder).rglob("*.py")
        return {path.name for path in sources if re.search(pattern, path.read_text())}

    assert files_with(r"sleep\(|call_later", "controllers") - {"certificates.py"} == {"work.py"}
    assert files_with(r"create\(kinds\.EVENT", "") == {"events.py"}
