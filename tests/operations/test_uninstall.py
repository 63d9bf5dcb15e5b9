"""Follows the guide "Uninstall" in docs/operations.md, with its own commands."""

import re
import shlex
from pathlib import Path

from tests import commands
from tests.cluster import eventually
from tests.gangkeeper import installed
from tests.manifests import bare_pod, hived_config, job, jobset, role, tpu7x
from tests.operations.workloads import child_of, group_of, jax_jobset, pods_of
from tests.waiting import await_pods
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.record import is_admitted
from webhook.model.tree import put

DOCS = Path(__file__).parents[2] / "docs"


def read_guide():
    section = (DOCS / "operations.md").read_text().partition("\n## Uninstall\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines() if line.strip()]


def test_the_guide_finds_every_dependent_before_and_after_the_uninstall(plane, tmp_path):
    disable, audit, uninstall, delete_namespace = read_guide()
    assert [disable[0], audit[0], uninstall[0], delete_namespace[0]] == ["kubectl", "gangkeeper", "helm", "kubectl"]
    kubeconfig = plane.write_kubeconfig(tmp_path / "admin", plane.token)

    def run_audit(*flags):
        return commands.run(audit[1], kubeconfig, *audit[2:], *flags)

    def await_dependents(expected):
        def as_expected():
            done, dependents = run_audit("-o", "json"), {}
            for finding in done.json["findings"]:
                for obj in finding["objects"]:
                    dependents.setdefault(obj["name"], set()).add(finding["code"])
            assert (dependents, done.skipped, done.status) == (expected, {}, 1 if expected else 0)
            return True

        eventually(as_expected, interval=0.5)

    with installed(plane) as running:
        cluster = running.cluster
        ns, hived = (cluster.namespace({keys.MODE: "enforce", keys.SCHEDULER: name}) for name in ("volcano", "hived"))
        await_dependents({})
        cluster.create(hived_config())
        stages = (role("first"), role("second", after={"first": "Complete"}))
        files = [
            job(name="plain", namespace=ns),
            job(2, tpu7x(), name="split", namespace=ns),
            put(jax_jobset(ns), ("metadata", "name"), "jax"),
            job(name="suspended", namespace=ns, suspend=True),
            jobset(*stages, name="stages", namespace=ns),
            job(name="timed", namespace=ns, labels={keys.TIME_LIMIT: "2h"}),
            bare_pod(name="timed-pod", namespace=ns, labels={keys.TIME_LIMIT: "2h"}),
            job(name="hived-job", namespace=hived),
            jobset(name="hived-set", namespace=hived),
        ]
        for file in files:
            eventually(lambda file=file: cluster.kubectl("apply", "-f", "-", stdin=file, check=False).returncode == 0)
        stored = {file["metadata"]["name"]: cluster.get(file) for file in files}
        cluster.create(child_of(stored["jax"]))
        expected = {
            "plain": {"PodGroupInUse"},
            "split": {"PodGroupInUse", "TpuSplit"},
            "jax": {"PodGroupInUse", "FileDropsGroup", "TpuSplit", "JaxRanks"},
            "suspended": {"PodGroupMissing"},
            "stages": {"PodGroupMissing", "FileDropsGroup"},
            "timed": {"PodGroupInUse", "TimeLimit"},
            "timed-pod": {"PodGroupInUse"},
            "hived-job": {"ContainersEdited"},
            "hived-set": {"ContainersEdited"},
        }

        cluster.kubectl(*disable[1:])
        await_dependents(expected)
        table = run_audit().out
        assert "Of 9 objects, 9 still depend on Gangkeeper." in table
        assert "only Gangkeeper stops it at its time limit of 2h." in table
        plane.helm(*uninstall[1:])
        running.replica.kill()
        cluster.kubectl(*delete_namespace[1:], "--wait=false")
        await_dependents(expected)

        # Only the leader could write this label before. A workload that it held keeps the label.
        cluster.patch(stored["suspended"], {"metadata": {"labels": {keys.SUSPENDED: "time-limit"}}})
        expected["suspended"].add("HeldSuspended")
        for pod in await_pods(cluster, stored["plain"], 2):
            cluster.patch_status(pod, {"phase": "Succeeded"})
        del expected["plain"]
        expected[left := group_of(stored["plain"])] = {"PodGroupLeft"}
        await_dependents(expected)
        assert all(f"| `{code}` |" in (DOCS / "audit.md").read_text() for codes in expected.values() for code in codes)
        assert cluster.kubectl("apply", "-f", "-", stdin=files[1], check=False).returncode != 0

        cluster.delete(Ref(kinds.VOLCANO_GROUP, left, ns))
        for file in files[1:]:
            cluster.delete(file)
            assert not is_admitted(eventually(lambda file=file: cluster.create(file)))
        await_dependents({})
        cluster.kubectl("apply", "-f", "-", stdin=files[1])
        resumed = cluster.patch(files[3], {"spec": {"suspend": False}})
        assert [group_of(pod) for pod in eventually(lambda: pods_of(cluster, resumed))] == [None, None]
