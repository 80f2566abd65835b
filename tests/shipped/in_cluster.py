"""Starts kube-scheduler as a kubelet would: without a kubeconfig, and with its token at the usual path.

`in_cluster.py BWRAP BINARY ARGUMENTS...` takes the arguments that the sandbox gives a scheduler.
"""

import json
import os
import sys
from pathlib import Path

bubblewrap, binary, *arguments = sys.argv[1:]
flags = dict(argument.partition("=")[::2] for argument in arguments)
kubeconfig = json.loads(Path(flags["--kubeconfig"]).read_text())
cluster, account = kubeconfig["clusters"][0]["cluster"], Path(flags["--kubeconfig"]).with_name("account")
account.mkdir(exist_ok=True)
(account / "token").write_text(kubeconfig["users"][0]["user"]["token"])
(account / "ca.crt").write_text(Path(cluster["certificate-authority"]).read_text())

config = json.loads(Path(flags["--config"]).read_text())
del config["clientConnection"]["kubeconfig"]
Path(flags["--config"]).write_text(json.dumps(config))

host, _, port = cluster["server"].removeprefix("https://").partition(":")
jail = [bubblewrap, "--unshare-user", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/var"]
jail += ["--ro-bind", account, "/var/run/secrets/kubernetes.io/serviceaccount"]
command = [binary, *(argument for argument in arguments if "kubeconfig=" not in argument)]
os.execve(bubblewrap, [*jail, *command], {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port})
