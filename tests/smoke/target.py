"""The cluster that the smoke test runs on. Every command names its kubeconfig and its context."""

import json
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from webhook.sandbox.process import environment, run
from webhook.sandbox.programs import find_programs


class NotChosen(Exception):
    """The user has not said which cluster to use. The message tells them how."""


@dataclass(frozen=True)
class Target:
    kubeconfig: Path
    context: str

    @classmethod
    def chosen_in(cls, variables):
        """KUBECONFIG and the file's current-context are never read, since either may point at production."""
        if not (path := variables.get("SMOKE_KUBECONFIG")):
            raise NotChosen("Set SMOKE_KUBECONFIG to the kubeconfig of a throwaway cluster. See docs/smoke.md.")
        kubeconfig = Path(path).expanduser().absolute()
        if not kubeconfig.is_file():
            raise NotChosen(f"SMOKE_KUBECONFIG names {kubeconfig}, which is not a file.")
        listing = [find_programs().kubectl, f"--kubeconfig={kubeconfig}", "config", "get-contexts", "--output=name"]
        contexts = run(listing).stdout.splitlines()
        context = variables.get("SMOKE_CONTEXT") or (contexts[0] if len(contexts) == 1 else None)
        if context not in contexts:
            raise NotChosen(f"Set SMOKE_CONTEXT to one of the contexts in {kubeconfig}: {', '.join(contexts)}.")
        return cls(kubeconfig, context)

    @property
    def flags(self):
        return [f"--kubeconfig={self.kubeconfig}", f"--context={self.context}"]

    def kubectl(self, *arguments, manifest=None, check=True):
        stdin = json.dumps(manifest) if manifest else ""
        return run([find_programs().kubectl, *self.flags, *arguments], stdin, check=check)

    def helm(self, *arguments):
        """Helm may wait for pods for longer than `run` allows."""
        flags = [f"--kubeconfig={self.kubeconfig}", f"--kube-context={self.context}", "--timeout=5m"]
        command = [find_programs().helm, *flags, *arguments]
        subprocess.run(command, env=environment(), stdout=subprocess.DEVNULL, check=True)

    def create(self, manifest, *flags):
        return json.loads(self.kubectl("create", "--filename=-", "--output=json", *flags, manifest=manifest).stdout)

    def list(self, resources, *flags):
        return json.loads(self.kubectl("get", resources, "--output=json", *flags).stdout)["items"]

    @contextmanager
    def forwarded(self, namespace, service, port):
        """A port on 127.0.0.1 that leads to a pod of the Service."""
        arguments = ["port-forward", f"--namespace={namespace}", "--address=127.0.0.1", f"svc/{service}", f":{port}"]
        command = [find_programs().kubectl, *self.flags, *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
            try:
                announced = re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())
                assert announced, f"kubectl cannot forward a port to {service}"
                yield int(announced[1])
            finally:
                process.terminate()
