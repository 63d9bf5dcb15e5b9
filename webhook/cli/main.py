"""The `gangkeeper` command. Only the chosen subcommand is imported, so that `check` starts fast."""

import argparse
import gc
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from webhook import __version__
from webhook.cli.failure import Failure
from webhook.cli.output import guarding_streams
from webhook.model.finding import printable

# Each command is a module in this package, with `configure(parser)` and `run(args) -> exit status`.
COMMANDS = {
    "check": "give the webhook's answer for manifests, with no cluster",
    "status": "show each workload's gangs, and why one is Pending",
    "doctor": "find what is wrong with the installation and the cluster around it",
    "audit": "show what enforce would change or refuse among today's workloads",
    "sandbox": "try Gangkeeper on a real control plane, on this machine",
    "serve": "run the webhook and its controllers",
    "api": "serve Volcano jobs, queues and PodGroups over REST and MCP",
    "certs": "make and inspect certificates",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It may quote an argument, such as a file's name that starts with a dash.


def main(argv: list[str] | None = None) -> int:
    with guarding_streams():
        return _run(sys.argv[1:] if argv is None else argv)


def _import_command(name: str) -> ModuleType:
    """Modules stay to the end. Collections would walk through them in vain, which is a quarter of a short run."""
    gc.disable()
    try:
        return import_module(f"webhook.cli.{name}")
    finally:
        gc.freeze()
        gc.enable()


def _run(argv: list[str]) -> int:
    parser = _Parser(prog="gangkeeper", description="Gang-schedule training jobs, or say why not.")
    parser.add_argument("--version", action="version", version=f"gangkeeper {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:
            module = _import_command(name)
            module.configure(subparser)
            subparser.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except Failure as failure:
        # The sandbox quotes the logs of its own programs. Any other line break comes from a user's text.
        lines = str(failure).split("\n") if argv[0] == "sandbox" else [str(failure)]
        print("gangkeeper:", "\n".join(map(printable, lines)), file=sys.stderr)
        return failure.status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has exited. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
