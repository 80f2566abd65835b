"""`schedop sandbox`"""

import argparse
import os
import shlex
import signal
import sys
import time
from pathlib import Path

from schedop.sandbox.binaries import SandboxError
from schedop.sandbox.cluster import Sandbox
from schedop.sandbox.demo import run_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="exit after the example")
    parser.add_argument(
        "--binary",
        action="append",
        default=[],
        type=_lent,
        metavar="IMAGE=PATH",
        help="run this program for Pods with this image",
    )


def _lent(text: str) -> tuple[str, Path]:
    image, _, path = text.partition("=")
    if not (image and Path(path).is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text!r} is not IMAGE=PATH with an executable file as PATH")
    return image, Path(path).resolve()


def run(options: argparse.Namespace) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sandbox = Sandbox(dict(options.binary))
        print("Starting etcd, the API server, the controllers, three nodes and the operator", flush=True)
        with sandbox:
            sandbox.start_operator()
            run_demo(sandbox)
            if not options.once:
                _stay_up(sandbox)
    except SandboxError as failure:
        print(f"schedop: {failure}", file=sys.stderr)
        return 1
    return 0


def _stay_up(sandbox: Sandbox) -> None:
    try:
        print(
            "\nIn another terminal:\n"
            f"  export KUBECONFIG={shlex.quote(str(sandbox.kubeconfig))}\n"
            f"  export PATH={shlex.quote(str(sandbox.kubectl_path.parent))}:$PATH\n"
            "  kubectl edit schedulerprofile binpack\n"
            f"Logs are in {sandbox.folder}. Ctrl-C stops the sandbox and removes them.",
            flush=True,
        )
        while True:
            time.sleep(1)
            if sandbox.processes["operator"].poll() == 1:  # It lost its Lease, as when a laptop sleeps.
                sandbox.start_operator()
            sandbox.check()
    except KeyboardInterrupt:
        print("Stopping")
