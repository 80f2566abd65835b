"""What stops a hand-written scheduler whose config is valid."""

from collections.abc import Iterator

from schedop.files.setup.command_line import Given, gates_in
from schedop.files.setup.reader import SetUp
from schedop.files.setup.roles import grants
from schedop.files.setup.running import Running
from schedop.files.sources import Finding, Source
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import ROOT, FieldPath, Problem, error, warning
from schedop.problems.text import show
from schedop.schedulers.flags import Setting, read_flag
from schedop.schedulers.judge import Verdict
from schedop.schedulers.kube.legacy import RETIRED_FLAGS, SEE_MIGRATE, VOID_FLAGS
from schedop.schedulers.kube.listed import needed_rights
from schedop.schedulers.kube.scheduler import PORT
from schedop.schedulers.table import Flag, table

_OLD_PORT = 10251
_READYZ_SINCE = 31
_RIGHTS_NAMED = 8


def flag_problems(flags: dict[str, Given], minor: int) -> Iterator[Problem]:
    known = table(minor).flags
    for name, (value, origin) in flags.items():
        if name in RETIRED_FLAGS:
            now = RETIRED_FLAGS[name].replace("spec.config.", "").partition(", which the operator")[0]
            yield error(Code.LEGACY, origin.path, f"--{name} is gone; use {now}; {SEE_MIGRATE}")
        elif name == "feature-gates" and "$" not in value:
            for _, state in gates_in(value):
                yield from read_flag(Setting(origin.path, name, state), {name: Flag(type="bool")})[1]
        elif name not in known or "$" not in value:
            yield from read_flag(Setting(origin.path, name, value), known)[1]
        if name in VOID_FLAGS and "config" in flags:
            text = f"--{name} is ignored beside --config; use {FieldPath(VOID_FLAGS[name])}"
            yield warning(Code.IGNORED_FLAG, origin.path, text)


def kubeconfig_findings(running: Running, flags: dict[str, Given], config: Source) -> Iterator[Finding]:
    flag = flags.get("kubeconfig")
    if flag and "config" in flags and "master" not in flags and not dig(config.value, "clientConnection", "kubeconfig"):
        at, text = ROOT / "clientConnection" / "kubeconfig", "is missing, and --kubeconfig is ignored beside --config"
        advice = f"set it to {show(flag.value)}"
        if running.is_static:
            yield Finding(config, error(Code.REQUIRED, at, f"{text}, so the static Pod exits; {advice}"))
        else:
            yield Finding(config, warning(Code.IGNORED_FLAG, at, f"{text}, so the ServiceAccount is used; {advice}"))


def path_problems(set_up: SetUp, running: Running, flag: Given) -> Iterator[Problem]:
    if "$" in flag.value or not running.is_whole or (running.installer and not running.installer.kubeconfig):
        return
    mounted, missing = running.mounted(flag.value), f"no file is at {show(flag.value)}"
    if mounted is None or not mounted.is_declared:
        yield error(Code.FILE_NOT_MOUNTED, flag.origin.path, f"{missing}, because no volume is mounted there")
        return
    for found in set_up.objects("ConfigMap", mounted.config_map, running.source, running.source.namespace)[:1]:
        keys = [*map_at(found.value, "data"), *map_at(found.value, "binaryData")]
        if mounted.config_map and mounted.key not in keys:
            cause = f"has no key {show(mounted.key)}" if mounted.key else "is mounted with items that leave it out"
            text = f"{missing}, because the ConfigMap {mounted.config_map} {cause}"
            yield error(Code.FILE_NOT_MOUNTED, flag.origin.path, text, (mounted.key, keys))


def probe_problems(running: Running, flags: dict[str, Given], minor: int) -> Iterator[Problem]:
    secure = flags["secure-port"].value if "secure-port" in flags else str(PORT)
    named = {str(dig(each, "name")): dig(each, "containerPort") for each in list_at(running.container, "ports")}
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        for kind in ("httpGet", "tcpSocket"):
            if check := map_at(running.container, probe, kind):
                port = str(named.get(str(check.get("port")), check.get("port")))
                field, text = _probe_fault(check if kind == "httpGet" else None, port, secure, minor)
                at = running.origin.path / probe / kind / field
                if text and probe == "readinessProbe":
                    yield warning(Code.WRONG_PROBE, at, f"{text}, so it never turns ready")
                elif text:
                    yield error(Code.WRONG_PROBE, at, f"{text}, so the kubelet keeps restarting it")


def _probe_fault(request: Object | None, port: str, secure: str, minor: int) -> tuple[str, str]:
    if port != secure and port in (str(_OLD_PORT), str(PORT)):
        serves = "serves nothing, with --secure-port=0" if secure == "0" else f"serves only HTTPS, on {secure}"
        return "port", f"is {port}, but the scheduler {serves}"
    if request is None or port != secure:
        return "", ""
    if request.get("scheme") != "HTTPS":
        return "scheme", f"must be HTTPS; on port {secure} the scheduler refuses plain HTTP"
    if minor < _READYZ_SINCE and request.get("path") in ("/livez", "/readyz"):
        return "path", f"must be /healthz; before 1.{_READYZ_SINCE} the scheduler has no {request['path']}"
    return "", ""


def lease_of(config: Object, flags: dict[str, Given]) -> tuple[str, str] | None:
    """Its namespace and name. The election's flags count beside a config file."""
    election = map_at(config, "leaderElection")

    def setting(flag: str, field: str, usual: object) -> str:
        written = election.get(field)
        return flags[flag].value if flag in flags else str(usual if written in (None, "") else written)

    if setting("leader-elect", "leaderElect", True).lower() in ("false", "f", "0"):
        return None
    namespace = setting("leader-elect-resource-namespace", "resourceNamespace", "kube-system")
    return namespace, setting("leader-elect-resource-name", "resourceName", "kube-scheduler")


def right_findings(set_up: SetUp, running: Running, flags: dict[str, Given], verdict: Verdict) -> Iterator[Finding]:
    """Only where the input shows roles for it, and all of them. Another file may still add one."""
    found = [] if running.installer or running.is_static else list(grants(set_up, running))
    uses_account = not dig(verdict.spec.config, "clientConnection", "kubeconfig") and not (
        "kubeconfig" in flags and "config" not in flags
    )
    wide = [each for each in found if each.binding.kind != "RoleBinding"]
    if not wide or not uses_account or any(each.rules is None for each in found):
        return
    lease = lease_of(verdict.spec.config, flags)
    needed = needed_rights(verdict.runtime, verdict.release.minor, None if "$" in str(lease) else lease)
    lacking = [right for right in needed if not any(each.allows(right) for each in found)]
    named = [str(right) for right in lacking if right.verb != "watch" or right._replace(verb="list") not in lacking]
    if named:
        more = f" and {len(named) - _RIGHTS_NAMED} more" if named[_RIGHTS_NAMED:] else ""
        text = (
            f"no role of the ServiceAccount {running.account or 'default'} may {', '.join(named[:_RIGHTS_NAMED])}{more}"
        )
        problem = warning(Code.MISSING_RIGHT, ROOT / "roleRef", f"{text}, so {verdict.release} would place no Pod")
        yield Finding(wide[0].binding, problem)
