"""`schedop sandbox`"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from schedop.problems.errors import ControlPlaneError
from schedop.problems.output import say, warn
from schedop.sandbox.cluster import Sandbox
from schedop.sandbox.demo import example, run_demo
from schedop.serving.process import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="exit after the example")
    parser.add_argument(
        "--binary",
        action="append",
        default=[],
        type=_custom_binary,
        metavar="IMAGE=PATH",
        help="run this program for Pods with this image",
    )


def _custom_binary(text: str) -> tuple[str, Path]:
    image, _, path = text.partition("=")
    if not (image and Path(path).is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text!r} is not IMAGE=PATH with an executable file as PATH")
    return image, Path(path).resolve()


def run(options: argparse.Namespace) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sandbox = Sandbox(dict(options.binary))
        say("Starting etcd, the API server, the controllers, three nodes, the operator, the webhook and the guard")
        with sandbox:
            sandbox.install_guard()
            sandbox.start_guard()
            sandbox.start_operator()
            sandbox.install_webhook("routing")
            sandbox.start_webhook()
            run_demo(sandbox)
            _simulate(sandbox)
            if not options.once:
                _stay_up(sandbox)
    except ControlPlaneError as failure:
        warn(*f"schedop: {failure}".splitlines())
        return 1
    return 0


def _simulate(sandbox: Sandbox) -> None:
    say(
        "",
        "Which nodes the profile would use if every Pod here were recreated:",
        "$ schedop simulate examples/bin-packing.yaml",
    )
    command = [sys.executable, "-m", "schedop", "simulate", str(example()), f"--kubeconfig={sandbox.kubeconfig}"]
    if subprocess.run(command).returncode:
        raise ControlPlaneError("the simulation failed")


def _restart_operator(sandbox: Sandbox) -> None:
    warn("The operator lost its Lease, as it does when a laptop sleeps. Starting the operator again")
    sandbox.stop("operator")
    try:
        sandbox.start_operator()
    except ControlPlaneError as failure:  # As after an uninstall, which removes the operator's ServiceAccount.
        warn(f"The sandbox goes on without the operator: {failure}")


def _stay_up(sandbox: Sandbox) -> None:
    try:
        say(
            "",
            "In another terminal:",
            f"  export KUBECONFIG={shlex.quote(str(sandbox.kubeconfig))}",
            f"  export PATH={shlex.quote(str(sandbox.kubectl_path.parent))}:$PATH",
            "  kubectl edit schedulerprofile binpack",
            f"Logs are in {sandbox.folder}. Ctrl-C stops the sandbox and removes them.",
        )
        while True:
            time.sleep(1)
            if "operator" in sandbox.processes and sandbox.processes["operator"].poll() == ExitCode.LOST_LEASE:
                _restart_operator(sandbox)
            sandbox.check()
    except KeyboardInterrupt:
        say("Stopping")
