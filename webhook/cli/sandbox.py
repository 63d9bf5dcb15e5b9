"""`gangkeeper sandbox` runs the chart, the webhook and the examples on a real control plane."""

import os
import shlex
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

from rich.console import Console

from webhook.cli.failure import Failure
from webhook.sandbox import crds, demo, kubelet
from webhook.sandbox.control_plane import CONTEXT, ControlPlane
from webhook.sandbox.process import SandboxError
from webhook.sandbox.programs import find_programs
from webhook.sandbox.release import install_chart, wait_until_admitting
from webhook.sandbox.replica import Replica
from webhook.sandbox.report import render, render_step
from webhook.sandbox.running import run_jobs


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="keep the cluster running, until Ctrl-C or SIGTERM")
    parser.add_argument("--dir", type=Path, help="where the kubeconfig and logs go (default: a temporary folder)")
    parser.add_argument("--crds", type=Path, metavar="DIR", help="install these CRDs instead of the minimal ones")


def run(args: Namespace) -> int:
    if args.crds and not any(file.suffix in (".yaml", ".yml", ".json") for file in args.crds.glob("*")):
        raise Failure(f"--crds: {args.crds} is not a folder with .yaml, .yml or .json files in it")
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    width = console.width if console.is_terminal else None
    try:
        find_programs()  # This comes before our signal handlers, so that a download can be interrupted as usual.
        with ExitStack() as stack:
            _interrupt_once()
            if args.dir:
                _claim(args.dir, stack)
            console.print("Starting etcd, kube-apiserver and kube-controller-manager on 127.0.0.1...")
            flags = () if args.keep else kubelet.MANAGER_FLAGS
            plane = stack.enter_context(ControlPlane(args.dir, crds=args.crds or crds.FOR_DEMO, manager_flags=flags))
            console.print("Installing the chart, and starting the webhook under its service account...")
            demo.set_up(plane)
            replica = stack.enter_context(Replica(install_chart(plane)))
            wait_until_admitting(replica.release, replica.process)
            console.print(f"Applying the examples to namespace {demo.NAMESPACE}...")
            for outcome in demo.apply_examples(plane, replica.process):
                console.print(render(outcome, width))
            if args.keep:
                print("\nThere are no nodes here, so the pods stay Pending.")
                _keep(plane, replica)
            else:
                for step in run_jobs(plane, replica.process):
                    console.print(render_step(step, width))
                print("\nTo try your own manifests: gangkeeper sandbox --keep")
    except SandboxError as cause:
        raise Failure(str(cause), status=1) from cause
    except BrokenPipeError:
        raise
    except OSError as cause:
        raise Failure(f"cannot use {cause.filename or 'this machine'}: {cause.strerror}") from cause
    return 0


def _keep(plane: ControlPlane, replica: Replica) -> None:
    kubeconfig, pid = plane.directory / "kubeconfig", plane.directory / "webhook.pid"
    try:
        plane.write_kubeconfig(kubeconfig, plane.token)
        pid.write_text(f"{replica.process.pid}\n")
        print(f"Logs are in {plane.logs}. Ctrl-C stops everything. In another terminal:\n")
        print(f"  export KUBECONFIG={shlex.quote(str(kubeconfig))}")
        print(f'  export PATH={shlex.quote(str(plane.programs.kubectl.parent))}:"$PATH"')
        print(f"  kubectl --namespace {demo.NAMESPACE} get jobs,pods\n")
        with suppress(KeyboardInterrupt):
            print("ready", flush=True)
            while replica.process.status is None:
                time.sleep(0.1)
            with suppress(BrokenPipeError):
                print("The webhook has exited. The cluster stays up, as it would in an outage.", file=sys.stderr)
            while True:
                signal.pause()
    finally:
        kubeconfig.unlink(missing_ok=True)
        pid.unlink(missing_ok=True)


def _claim(directory: Path, stack: ExitStack) -> None:
    """Lock the folder against a second sandbox. Refuse it if it has a kubeconfig that no sandbox wrote."""
    import fcntl

    directory.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Failure(f"another sandbox is running in {directory}") from None
    kubeconfig = directory / "kubeconfig"
    if kubeconfig.exists() and CONTEXT.encode() not in kubeconfig.read_bytes():
        raise Failure(f"{kubeconfig} was not written by a sandbox, and would be overwritten. Use another --dir.")
    for stale in (kubeconfig, directory / "webhook.pid"):
        stale.unlink(missing_ok=True)


def _interrupt_once() -> None:
    """Treat SIGTERM and SIGHUP like Ctrl-C. Ignore any further signal, so that it cannot interrupt the clean-up."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores SIGHUP, and that must stay so.
        signals.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in signals:
        signal.signal(number, interrupt)
