"""Recognises a job that is built to go on while some of its pods are missing."""

import re
from collections.abc import Sequence

from webhook.model.tree import Json, dig
from webhook.workloads import commands
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role, Workload

_PARAMETER_SERVERS = re.compile(r"ps|pservers?|param(eter)?-?servers?")
_MIN_NP = re.compile(r"--min-n(p|um-proc)\b")
_RANGE = re.compile(r"([^:]+):.+")


def find_fault_tolerance(workload: Workload, roles: Sequence[Role], started: int) -> str | None:
    """Return the sign of it, as the subject of a sentence. `started` is how many pods of these roles run."""
    if any(_PARAMETER_SERVERS.fullmatch(role.name) and role.pods for role in workload.roles):
        return "its parameter server"
    rules = dig(workload.obj, "spec", "failurePolicy", "rules")
    if type(rules) is list and any(re.match("RestartJob(?!Set)", str(dig(rule, "action"))) for rule in rules):
        return "its rule that restarts one Job"
    containers = (container for role in roles for _, _, container in containers_of(role.pod))
    return next(filter(None, (_find_in_container(container, started) for container in containers)), None)


def _find_in_container(container: Json, started: int) -> str | None:
    script, variables = commands.script_of(container), commands.variable_names(container)
    if "TORCHFT_LIGHTHOUSE" in variables or "TORCHFT_LIGHTHOUSE" in script:
        return "TORCHFT_LIGHTHOUSE"
    if "pathways" in f"{container.get('name')} {container.get('image')} {' '.join(variables)}".lower():
        return "its use of Pathways"
    if _MIN_NP.search(script):
        return "Horovod's --min-np"
    for nnodes in (commands.nnodes_of(container), dig(container, "env", "PET_NNODES", "value")):
        if match := _RANGE.fullmatch(str(nnodes)):
            low = match[1]
            if not (low.isascii() and low.isdecimal() and len(low) < 10) or started >= int(low):
                return "the range in torchrun's --nnodes"
    return None
