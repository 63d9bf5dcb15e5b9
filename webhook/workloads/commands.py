"""What a container's command and variables show about the program that it runs.

This is evidence and never proof, because the program can be anywhere in the image. The rules for gangs and for the
TPU7x split both rest on it. No shape vouches for these fields, so a value of the wrong type counts as absent.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from webhook.model.tree import Json, dig

_INDEX_VARIABLE = "JOB_COMPLETION_INDEX"
_INDEX_FIELD = "batch.kubernetes.io/job-completion-index"

# These are compiled only when a script needs them, so that `check` starts sooner.
_QUOTED = r"""(?s:\\.|(?<!\w)(?:"(?:\\.|[^"\\])*+"|'[^']*+'))"""
_SUBSTITUTION = r"\$\((?!\(|\w+\))(?:[^()]|\([^()]*+\))*+\)|`[^`]*+`"  # But not $(NAME) or $((1 + 2)).
_COMMAND_START = r"""^|[;&|{]|(?<![$<])\(|\b(?:then|do|else)[ \t]|-c[ \t]+["']"""
_ARGUMENTS = rf"(?:{_QUOTED}|{_SUBSTITUTION}|>&|&>|\|[ \t]*+tee\b|[^;&|\n])*+(?:\|(?!\|))?"
_PRINTING = (
    rf"(?ms){_SUBSTITUTION}|(?P<comment>^[ \t]*+#[^\n]*)"
    rf"|(?P<start>{_COMMAND_START})[ \t]*+(?:echo|printf(?![ \t]+-v))(?=[ \t])(?P<arguments>{_ARGUMENTS})"
)
_TO_A_LOG = r""">>?[ \t]*+["']?(?:&|/dev/(?!shm)|/proc/)|(?:>>|\|[ \t]*+tee[ \t]+-a)[ \t]*+[^\s>|]*(?i:log|\.out)"""
_TORCHRUN = r"(?<![\w.-])(torchrun|torch\.distributed\.(run|launch))(?![\w.-])"
_MPI = r"(?<![\w.-])(mpirun|mpiexec)(?![\w-])"
_NNODES = r"""--nnodes(?:=|[\s\\]+)["']?([^\s"';&|]+)"""
_RENDEZVOUS = (
    r"master[-_]addr|world[-_]size|(?:node|machine)[-_]rank|rdzv|tf_config|coordinator[-_]address|jax_coordinator"
    r"|jax\.distributed|init_process_group|dist[-_]init[-_]addr|main[-_]process[-_]ip"
)


def script_of(container: Json) -> str:
    """Return the command and its arguments as one text, with each on a line of its own."""
    lists = (container.get("command"), container.get("args"))
    return "\n".join([word for words in lists if type(words) is list for word in words if type(word) is str])


@lru_cache(maxsize=2)  # Several rules ask about the same script, which can be megabytes long.
def strip_printing(script: str) -> str:
    """Take out the comment lines and each `echo` and `printf`, because a value that is only printed changes nothing.

    One stays if a program may read its output: in a file other than a log, through a pipe, or as `$(echo ...)`.
    """
    return (
        re.sub(_PRINTING, _keep_what_acts, script)
        if "echo" in script or "printf" in script or "#" in script
        else script
    )


def variable_names(container: Json) -> list[str]:
    return [variable["name"] for variable in _list_variables(container)]


def index_variables(container: Json) -> set[str]:
    """Return the variables that the user has filled from the pod's completion index."""
    return {
        variable["name"]
        for variable in _list_variables(container)
        if _INDEX_FIELD in str(dig(variable, "valueFrom", "fieldRef", "fieldPath"))
        or _INDEX_VARIABLE in str(variable.get("value"))
    }


def reads_index(container: Json) -> bool:
    """Return whether the container uses its pod's completion index for anything but printing it."""
    return _INDEX_VARIABLE in strip_printing(script_of(container)) or bool(index_variables(container))


def runs_torchrun(container: Json) -> bool:
    """torchrun also takes each of its flags from a variable that starts with `PET_`."""
    has_flags = any(name.startswith("PET_") for name in variable_names(container))
    return has_flags or bool(re.search(_TORCHRUN, script_of(container)))


def runs_mpi(container: Json) -> bool:
    has_settings = any(name.startswith("OMPI_") for name in variable_names(container))
    return has_settings or bool(re.search(_MPI, script_of(container)))


def nnodes_of(container: Json) -> str | None:
    """Return torchrun's last `--nnodes` as it is written, such as "8", "2:8" or "$NODES"."""
    script = script_of(container)
    values: list[str] = re.findall(_NNODES, strip_printing(script)) if "--nnodes" in script else []
    return values[-1] if values else None


def has_rendezvous(container: Json) -> bool:
    """Return whether the processes of several pods look for each other."""
    flags = (value for variable in _list_variables(container) if "--" in (value := str(variable.get("value"))))
    text = "\n".join([script_of(container), *variable_names(container), *flags]).lower()
    has_nodes = nnodes_of(container) not in (None, "1", "1:1") or "pet_nnodes" in text
    return has_nodes or bool(re.search(_RENDEZVOUS, text) or re.search(_MPI, text))


def _keep_what_acts(match: re.Match[str]) -> str:
    if match["arguments"] is None:
        return "" if match["comment"] else match[0]
    outputs = re.sub(_QUOTED, "_", re.sub(_TO_A_LOG, "", match["arguments"]))
    if ">" in outputs or "|" in outputs:
        return match[0]
    return " ".join([match["start"], *re.findall(_SUBSTITUTION, match["arguments"])])


def _list_variables(container: Json) -> Iterator[Json]:
    env = container.get("env")
    for variable in env if type(env) is list else ():
        if type(variable) is dict and type(variable.get("name")) is str:
            yield variable
