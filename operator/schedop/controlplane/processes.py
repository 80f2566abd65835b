"""Starts and stops child processes."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

IS_LINUX = sys.platform == "linux"
# macOS's EBADARCH.
_BAD_CPU_TYPE = 86
_PR_SET_PDEATHSIG = 1
_CLONE_NEWUSER, _CLONE_NEWUTS = 0x10000000, 0x04000000


def why_it_cannot_start(failure: Exception) -> str:
    """Return the cause of a failure to start a program, with the cure where that is known."""
    if getattr(failure, "errno", None) == _BAD_CPU_TYPE and not IS_LINUX:
        return "it is an Intel program, which needs Rosetta; run `softwareupdate --install-rosetta`"
    return str(getattr(failure, "strerror", None) or failure)


def own_loopback_address() -> str:
    """Return an address on which no other process will take a free port. macOS has only 127.0.0.1."""
    if not IS_LINUX:
        return "127.0.0.1"
    return f"127.{random.randint(1, 254)}.{random.randint(0, 255)}.{random.randint(1, 254)}"


def free_port(address: str = "127.0.0.1") -> int:
    with socket.socket() as listener:
        listener.bind((address, 0))
        return int(listener.getsockname()[1])


def spawn(
    command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None, host_name: str = ""
) -> subprocess.Popen[bytes]:
    """Start a child in `log`'s folder. Linux kills the child when the calling thread ends, even by SIGKILL.

    On macOS, and where user namespaces are forbidden, the child keeps this machine's host name.
    """
    parent, libc = os.getpid(), ctypes.CDLL(None)

    def prepare() -> None:
        if host_name and libc.unshare(_CLONE_NEWUSER | _CLONE_NEWUTS) == 0:
            libc.sethostname(host_name.encode(), len(host_name))
        libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)

    with log.open("ab") as output:
        return subprocess.Popen(
            command,
            cwd=log.parent,
            # Nothing of the user's environment, so that no child can find their kubeconfig or proxy.
            env={"HOME": str(log.parent), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=prepare if IS_LINUX else None,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop the children in order.
        )


def stop(process: subprocess.Popen[bytes], grace: float = 0) -> None:
    if grace:
        process.terminate()
    try:
        process.wait(grace)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def tail(log: Path, size: int = 2048) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read().decode(errors="replace")
