"""Runs `doctor` on a cluster, and sets up problems that are undone afterwards."""

import re
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.commands import run
from tests.manifests import manifest
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig, put

NAMESPACE = "gangkeeper-system"
ENFORCE = {keys.MODE: "enforce"}
CAPACITY, HIERARCHY = {"name": "capacity"}, {"name": "capacity", "enableHierarchy": True}
GANG, PROPORTION = {"name": "gang"}, {"name": "proportion"}
_PAGE = (Path(__file__).parents[2] / "docs/doctor.md").read_text()
DOCUMENTED_CODES = set(re.findall(r"^\| `([A-Z]\w+)` \|", _PAGE, re.MULTILINE))


def ours(kind, name="gangkeeper"):
    return Ref(kind, name, NAMESPACE if kind.namespaced else "")


def volcano_config(*plugins, actions="enqueue, allocate"):
    config = yaml.safe_dump({"actions": actions, "tiers": [{"plugins": list(plugins)}]})
    data = {"volcano-scheduler.conf": config}
    return manifest(kinds.CONFIG_MAP, "volcano-scheduler-configmap", "volcano-system", data=data)


def kueue_config(name="kueue-manager-config", **config):
    data = {"controller_manager_config.yaml": yaml.safe_dump({"kind": "Configuration", **config})}
    return manifest(kinds.CONFIG_MAP, name, "kueue-system", data=data)


class Site:
    def __init__(self, plane, cluster):
        self.plane, self.cluster = plane, cluster

    def doctor(self, *flags, kubeconfig=None, values=None):
        if values is not None:
            (file := self.plane.state / "values.yaml").write_text(yaml.safe_dump(values))
            flags = (*flags, "--values", file)
        done = run("doctor", kubeconfig or self.plane.kubeconfig, "-o", "json", *flags)
        assert done.status == bool(done.json["problems"])
        for problem in done.json["problems"]:
            assert problem["code"] in DOCUMENTED_CODES
            assert all(problem[key] for key in ("subject", "message", "fix"))
        return done

    def problems(self, *flags, **options):
        return self.doctor(*flags, **options).json["problems"]

    def problems_of(self, code):
        return [problem for problem in self.problems() if problem["code"] == code]

    def codes(self, *flags, **options):
        return sorted({problem["code"] for problem in self.problems(*flags, **options)})

    @contextmanager
    def having(self, *manifests):
        stored = [self.cluster.create(obj) for obj in manifests]
        try:
            yield stored
        finally:
            for obj in filter(self.cluster.find, stored):
                self.cluster.delete(obj)

    @contextmanager
    def namespace(self, labels, annotations=None):
        name = self.cluster.namespace(labels, annotations)
        try:
            yield name
        finally:
            self.cluster.delete(Ref(kinds.NAMESPACE, name))

    @contextmanager
    def edited(self, ref, path, value):
        before = self.cluster.get(ref)
        self.cluster.replace(put(before, path, value))
        try:
            yield
        finally:
            self.cluster.replace(put(self.cluster.get(ref), path, dig(before, *path)))
