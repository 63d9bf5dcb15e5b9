"""Runs `doctor` on a cluster, and sets up problems that are undone afterwards."""

from contextlib import contextmanager

import yaml

from tests.commands import run
from webhook.doctor import CODES
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig, put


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
            assert problem["code"] in CODES
            assert all(problem[key] for key in ("subject", "message", "fix"))
        return done

    def problems(self, *flags, **options):
        return self.doctor(*flags, **options).json["problems"]

    def problems_of(self, code):
        return [problem for problem in self.problems() if problem["code"] == code]

    def codes(self, *flags, **options):
        return sorted({each["code"] for each in self.problems(*flags, **options)})

    @contextmanager
    def having(self, *manifests):
        stored = [self.cluster.create(each) for each in manifests]
        try:
            yield stored
        finally:
            for each in filter(self.cluster.find, stored):
                self.cluster.delete(each)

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
