"""Each input limit holds under a cap on memory and time.

The memory is the peak resident size. The time is processor time, which a busy machine does not stretch.
"""

import re
import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from pathlib import Path

import httpx
import orjson
import pytest

from tests.gangkeeper import installed
from tests.manifests import bare_pod, container, owned_by, template
from tests.operations.clients import STRANGER, dial, is_waiting, peak_memory, stall, unverified
from tests.operations.workloads import group_of, job
from webhook.model import keys
from webhook.model.tree import put

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need prlimit and /proc")

MIB = 2**20
MOST_MEMORY = 512 * MIB  # Half of what the chart allows a replica.
MOST_SECONDS = 30
# RLIMIT_DATA also counts what the JSON library reserves and never touches, so it only stops a runaway.
CAPS = {resource.RLIMIT_CPU: MOST_SECONDS, resource.RLIMIT_DATA: 4 * MOST_MEMORY, resource.RLIMIT_CORE: 0}


@pytest.fixture(scope="module")
def running(plane):
    with installed(plane) as gangkeeper:
        yield gangkeeper


@pytest.fixture(scope="module")
def namespace(running):
    return running.cluster.namespace({keys.MODE: "enforce"})


@pytest.fixture
def capped(running, namespace):
    """The replica. After each test it must have kept within its caps, and must still admit a job."""
    pid = running.replica.process.pid
    process = Path(f"/proc/{pid}")
    deadline = int(running.metric("process_cpu_seconds_total")) + MOST_SECONDS
    for limit, most in (CAPS | {resource.RLIMIT_CPU: deadline}).items():
        resource.prlimit(pid, limit, (most, resource.getrlimit(limit)[1]))
    (process / "clear_refs").write_text("5")  # Resets the peak.
    yield running.replica
    assert running.replica.process.status is None
    assert peak_memory(pid) < MOST_MEMORY
    assert group_of(running.cluster.dry_run(job(namespace)))


def review(manifest, extra=b"null", size=0):
    """A valid review, with `extra` as a field of the spec that nothing reads, padded with spaces to `size`."""
    request = {"uid": "1", "operation": "CREATE", "object": put(manifest, ("spec", "extra"), "EXTRA")}
    body = orjson.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    return body.replace(b'"EXTRA"', extra).ljust(size)


def array(item, count):
    return b"[" + (item + b",") * (count - 1) + item + b"]"


def nested(levels):
    return b"[" * levels + b"]" * levels


def connect(replica):
    return HTTPSConnection("127.0.0.1", replica.port, timeout=120, context=unverified())


def post(replica, body, hook="mutate"):
    url = f"https://127.0.0.1:{replica.port}/{hook}"
    return httpx.post(url, content=body, verify=unverified(), trust_env=False, timeout=120)


def refusal(answer):
    response = answer.json()["response"]
    assert not response["allowed"]
    return response["status"]["message"]


def statuses_at_once(replica, bodies):
    connected = threading.Barrier(len(bodies))

    def with_the_others(body):
        connected.wait(120)
        yield from in_chunks(body)

    with ThreadPoolExecutor(len(bodies)) as threads:
        return list(threads.map(lambda body: post(replica, with_the_others(body)).status_code, bodies))


def in_chunks(body):
    """With no Content-Length, the size shows only as the body arrives."""
    return (body[start : start + MIB] for start in range(0, len(body), MIB))


@pytest.mark.parametrize("send", [bytes, in_chunks])
def test_a_body_may_have_16_mib_and_no_more(capped, namespace, send):
    assert post(capped, send(review(job(namespace), size=16 * MIB))).json()["response"]["patch"]
    assert "larger than 16 MiB" in refusal(post(capped, send(review(job(namespace), size=16 * MIB + 1))))
    answer = post(capped, send(b" " * (16 * MIB + 1)))
    assert (answer.status_code, answer.text) == (413, "the body is larger than 16 MiB")


def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(capped):
    with closing(connect(capped)) as connection:
        connection.request("POST", "/mutate", headers={"Content-Length": str(2**40)})
        assert connection.getresponse().status == 413


def test_a_body_larger_than_the_memory_cap_is_not_kept(capped):
    assert post(capped, (b" " * MIB for _ in range(MOST_MEMORY // MIB))).status_code == 413


def test_an_object_may_be_100_levels_deep_and_no_more(capped, namespace):
    assert post(capped, review(job(namespace), nested(98))).json()["response"]["patch"]
    for levels in 99, 2_000, 900_000:
        assert "nested more than 100 levels deep" in refusal(post(capped, review(job(namespace), nested(levels))))


def test_a_workload_may_have_100_000_values_and_no_more(capped, namespace):
    assert post(capped, review(job(namespace), array(b"0", 99_000))).json()["response"]["patch"]
    assert post(capped, review(job(namespace), b'"%s"' % (b"," * 500_000))).json()["response"]["patch"]
    assert "more than 100,000 values" in refusal(post(capped, review(job(namespace), array(b"0", 100_000))))
    for values in array(b"0", 1_000_000), array(b"{}", 5_000_000), nested(7_000_000):
        assert "more than 1,000,000 values" in refusal(post(capped, review(job(namespace), values)))


def test_a_review_beyond_the_limits_passes_where_the_mode_refuses_nothing(running, capped):
    lenient = running.cluster.namespace({keys.MODE: "warn"})
    response = post(capped, review(job(lenient), array(b"0", 1_000_000)), "validate").json()["response"]
    assert response["allowed"]
    assert "more than 1,000,000 values" in response["warnings"][0]


@pytest.mark.parametrize("padding", [["<" * 2_900_000], [","] * 600_000], ids=["bytes", "values"])
def test_padding_does_not_get_a_pod_through_the_hook_that_fails_open(running, namespace, padding):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "serve", "uid": "1"}}
    pod = owned_by(bare_pod(template(container(args=padding)), namespace=namespace), owner)
    assert re.search("TooLarge", running.cluster.refusal_of(pod))


@pytest.mark.parametrize("hook", ["mutate", "validate"])
def test_a_malformed_review_gets_400(capped, namespace, hook):
    valid = review(job(namespace))
    malformed = {
        "empty": b"",
        "not UTF-8": b"\xff\xfe\x00",
        "cut short": valid[:-1],
        "not a map": b"[]",
        "no request": b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}',
        "another version": valid.replace(b"admission.k8s.io/v1", b"admission.k8s.io/v1beta1"),
        "a number for a uid": valid.replace(b'"uid":"1"', b'"uid":1'),
        "an unknown operation": valid.replace(b"CREATE", b"LAUNCH"),
        "no object": valid.replace(b'"object"', b'"other"'),
        "no old object": valid.replace(b"CREATE", b"UPDATE"),
        "a list for metadata": review({**job(namespace), "metadata": []}),
    }
    assert post(capped, valid, hook).status_code == 200
    statuses = {name: post(capped, body, hook).status_code for name, body in malformed.items()}
    assert statuses == dict.fromkeys(malformed, 400)


def test_large_bodies_that_together_pass_the_memory_cap_are_each_answered(capped, namespace):
    largest = review(job(namespace), b'"%s"' % (b"x" * 15 * MIB), size=16 * MIB)
    assert statuses_at_once(capped, [largest] * 4 + [largest + b" "] * 28) == [200] * 32


def test_reviews_that_swell_when_parsed_do_not_pile_up_while_they_wait_for_the_api_server(capped, namespace):
    """A missing queue is read live before it is refused. If that takes too long, the answer is 503."""
    swelling = review(job(namespace, labels={keys.QUEUE: "missing"}), array(b'{"":{"":{"":{"":{"":{}}}}}}', 16_000))
    assert set(statuses_at_once(capped, [swelling] * 20)) in ({200}, {200, 503})


JOB = b"""\
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: node, image: trainer}]}}}
"""


def as_yaml(extra):
    return JOB + b"extra: " + extra + b"\n"


def as_json(extra):
    return orjson.dumps({**job("ml"), "extra": "EXTRA"}).replace(b'"EXTRA"', extra)


def with_aliases(levels, leaf=b"x"):
    """Written out, it has 9 ** levels leaves."""
    steps = (b"a%d: &a%d %s\n" % (level + 1, level + 1, array(b"*a%d" % level, 9)) for level in range(levels))
    return JOB + b"a0: &a0 " + leaf + b"\n" + b"".join(steps)


# A child's peak starts at its parent's size, so a small process stands between pytest and the command.
MEASURED = f"""
import resource, subprocess, sys
for limit, most in {CAPS}.items():
    resource.setrlimit(limit, (most, most))
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""


def check(file):
    command = [sys.executable, "-c", MEASURED, sys.executable, "-m", "webhook", "check", "--output=json", file]
    done = subprocess.run(command, capture_output=True, text=True)
    Path(file).unlink()  # pytest keeps its folders.
    assert int(done.stdout) < MOST_MEMORY
    return done


WITHIN = {
    "a file of 64 MiB": lambda: JOB.ljust(64 * MIB),
    "YAML 100 deep": lambda: as_yaml(nested(99)),
    "JSON 100 deep": lambda: as_json(nested(99)),
    "many values": lambda: orjson.dumps({"apiVersion": "v1", "kind": "Other", "extra": [0] * 3_999_000}),
    "aliases": lambda: with_aliases(5),
}
PAST = {
    "a file of 64 MiB and a byte": (lambda: JOB.ljust(64 * MIB + 1), "larger than 64 MiB"),
    "YAML 101 deep": (lambda: as_yaml(nested(100)), "more than 100 levels deep"),
    "JSON 101 deep": (lambda: as_json(nested(100)), "more than 100 levels deep"),
    "YAML deeper than any stack": (lambda: as_yaml(nested(400_000)), "levels deep|nesting depth"),
    "JSON deeper than any stack": (lambda: as_json(nested(400_000)), "levels deep|nesting depth"),
    # YAML is slow to parse, so aliases make up most of the count.
    "YAML values": (lambda: (with_aliases(6) + b"---\n") * 6 + as_yaml(array(b"0", 500_000)), "4,000,000 values"),
    "a few too many JSON values": (lambda: as_json(array(b"0", 4_000_000)), "4,000,000 values"),
    "JSON values": (lambda: as_json(array(b"{}", 20_000_000)), "4,000,000 values"),
    "aliases of aliases": (lambda: with_aliases(30), "aliases written out"),
    "aliases of long text": (lambda: with_aliases(4, b"x" * MIB), "aliases written out"),
    "aliases in many documents": (lambda: (with_aliases(6) + b"---\n") * 300, "aliases written out"),
}


@pytest.mark.parametrize("case", WITHIN)
def test_check_reads_what_is_within_its_limits(tmp_path, case):
    file = tmp_path / "input.yaml"
    file.write_bytes(WITHIN[case]())
    done = check(file)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("case", PAST)
def test_check_names_the_file_and_the_limit_that_it_is_past(tmp_path, case):
    file, (content, limit) = tmp_path / "input.yaml", PAST[case]
    file.write_bytes(content())
    done = check(file)
    assert done.returncode == 2, done.stderr
    assert re.fullmatch(rf"gangkeeper: {re.escape(str(file))}:.*({limit}).*\n", done.stderr)


def test_check_does_not_read_all_of_a_file_larger_than_the_memory_cap(tmp_path):
    with (tmp_path / "sparse.yaml").open("wb") as file:
        file.truncate(2 * MOST_MEMORY)
    done = check(file.name)
    assert done.returncode == 2
    assert "larger than 64 MiB" in done.stderr


def test_stalled_and_silent_clients_hold_little_memory_and_delay_no_review(running, capped, namespace):
    """The reviews are answered while the newest stalled upload is still open, so they did not wait for its end."""
    with ExitStack() as stack:
        for _ in range(1200):
            stack.enter_context(dial(capped.port, source=STRANGER))
        uploads = [
            stack.enter_context(stall(capped.port, "/mutate", 3 * MIB, unverified(), STRANGER)) for _ in range(200)
        ]
        assert post(capped, review(job(namespace), size=8 * MIB)).json()["response"]["patch"]
        assert group_of(running.cluster.dry_run(job(namespace)))
        assert is_waiting(uploads[-1])
        assert b"can be sent again" in uploads[-60].recv(4096)
        for _ in range(700):
            stack.enter_context(stall(capped.port, "/mutate", MIB, unverified()))
        assert running.metric("process_open_fds") < 1024
