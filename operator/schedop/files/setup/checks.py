"""What stops a hand-written scheduler whose config is valid."""

from collections.abc import Iterator

from schedop.api import names
from schedop.api.profile import KUBE_SCHEDULER
from schedop.files.setup.command_line import FlagValue, gates_in
from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.formats import K3S_KUBECONFIG, KUBECONFIG_OWNERS, RKE2_KUBECONFIG
from schedop.files.setup.reader import SetUp
from schedop.files.setup.roles import Grant
from schedop.files.sources import LocatedProblem, Source
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import ROOT, FieldPath, Problem, error, warning
from schedop.problems.text import show
from schedop.schedulers.flags import Setting, read_flag
from schedop.schedulers.kube_scheduler.legacy import RETIRED_FLAGS, SEE_MIGRATE, VOID_FLAGS
from schedop.schedulers.kube_scheduler.scheduler import PORT
from schedop.schedulers.kube_scheduler.watched_resources import needed_rights
from schedop.schedulers.table import Flag, table
from schedop.schedulers.validation import ValidatedSpec

_CLUSTERS_LEASE = "kube-system", "kube-scheduler"
_OLD_PORT = 10251
_READYZ_SINCE = 31
_RIGHTS_NAMED = 8


def flag_problems(flags: dict[str, FlagValue], minor: int) -> Iterator[Problem]:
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


def kubeconfig_problems(
    running: SchedulerContainer, flags: dict[str, FlagValue], config: Source
) -> Iterator[LocatedProblem]:
    flag = flags.get("kubeconfig")
    if flag and "config" in flags and "master" not in flags and not dig(config.value, "clientConnection", "kubeconfig"):
        at, text = ROOT / "clientConnection" / "kubeconfig", "is missing, and --kubeconfig is ignored beside --config"
        advice = f"set it to {show(flag.value)}"
        if running.is_static:
            yield LocatedProblem(config, error(Code.REQUIRED, at, f"{text}, so the scheduler exits; {advice}"))
        else:
            yield LocatedProblem(
                config, warning(Code.IGNORED_FLAG, at, f"{text}, so the ServiceAccount is used; {advice}")
            )


def foreign_kubeconfig_problems(
    running: SchedulerContainer, flags: dict[str, FlagValue], config: Source
) -> Iterator[LocatedProblem]:
    """Report a config that names the kubeconfig of another distribution than the one that runs it."""
    installer, written = running.installer, str(dig(config.value, "clientConnection", "kubeconfig"))
    if installer is None or not installer.kubeconfig or "config" not in flags:
        return
    if written == installer.kubeconfig or running.mounted(written):
        return
    # Settings with no sign of either distribution are taken for k3s's, but RKE2 reads the same keys.
    could_be_rke2 = installer.kubeconfig == K3S_KUBECONFIG and "k3s" not in flags["config"].value
    if written in KUBECONFIG_OWNERS and not (could_be_rke2 and written == RKE2_KUBECONFIG):
        text = (
            f"is {KUBECONFIG_OWNERS[written]}'s path, but {installer.title} runs this config, so the scheduler exits; "
            f"set it to {show(installer.kubeconfig)}"
        )
        yield LocatedProblem(config, error(Code.FILE_NOT_MOUNTED, ROOT / "clientConnection" / "kubeconfig", text))


def root_user_problems(running: SchedulerContainer) -> Iterator[Problem]:
    """Warn of `runAsNonRoot` without a user, on upstream's kube-scheduler image, whose own user is root."""
    context = map_at(running.pod, "spec", "securityContext") | map_at(running.container, "securityContext")
    is_upstreams = running.image.scheduler == KUBE_SCHEDULER
    if is_upstreams and running.is_whole and context.get("runAsNonRoot") is True and not context.get("runAsUser"):
        text = (
            "must be a user other than root, such as 65532: with runAsNonRoot, the kubelet refuses this image, which "
            "runs as root, unless the cluster assigns a user as OpenShift does"
        )
        yield warning(Code.REQUIRED, running.origin.path / "securityContext" / "runAsUser", text)


def path_problems(set_up: SetUp, running: SchedulerContainer, flag: FlagValue) -> Iterator[Problem]:
    installer = running.installer
    needs_no_mount = installer and (installer.configures_whole_node or not installer.kubeconfig)
    if "$" in flag.value or not running.is_whole or needs_no_mount:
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


def probe_problems(running: SchedulerContainer, flags: dict[str, FlagValue], minor: int) -> Iterator[Problem]:
    secure = flags["secure-port"].value if "secure-port" in flags else str(PORT)
    named = {
        str(dig(declared, "name")): dig(declared, "containerPort") for declared in list_at(running.container, "ports")
    }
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


def lease_of(config: Object, flags: dict[str, FlagValue]) -> tuple[str, str] | None:
    """Return the namespace and name of the scheduler's Lease. The election's flags override the config file."""
    election = map_at(config, "leaderElection")

    def setting(flag: str, field: str, usual: object) -> str:
        written = election.get(field)
        return flags[flag].value if flag in flags else str(usual if written in (None, "") else written)

    if setting("leader-elect", "leaderElect", True).lower() in ("false", "f", "0"):
        return None
    namespace = setting("leader-elect-resource-namespace", "resourceNamespace", "kube-system")
    return namespace, setting("leader-elect-resource-name", "resourceName", "kube-scheduler")


def lease_problems(
    running: SchedulerContainer, flags: dict[str, FlagValue], config: Source, validated: ValidatedSpec
) -> Iterator[LocatedProblem]:
    """Warn of a second scheduler that competes for the Lease of the cluster's own scheduler."""
    served = set(validated.scheduler_names) - {""}
    is_second = bool(served) and names.DEFAULT_SCHEDULER not in served and not (running.installer or running.is_static)
    if is_second and lease_of(validated.spec.config, flags) == _CLUSTERS_LEASE:
        text = (
            f"the Lease is {'/'.join(_CLUSTERS_LEASE)}, which the cluster's own scheduler holds, so only one of the "
            "two schedulers would place Pods; give this scheduler a Lease of its own"
        )
        yield LocatedProblem(config, warning(Code.NAME_CONFLICT, ROOT / "leaderElection" / "resourceName", text))


def why_rights_are_unchecked(granted: list[Grant], flags: dict[str, FlagValue], validated: ValidatedSpec) -> str:
    """Return what the input lacks for a check of the scheduler's rights, or an empty text."""
    if not _uses_service_account(validated, flags):
        return "it uses a kubeconfig"
    if unknown := [grant.role for grant in granted if grant.rules is None]:
        return f"the input lacks the rules of the role {show(unknown[0])}"
    if all(grant.binding.kind == "RoleBinding" for grant in granted):
        return "the input has no ClusterRoleBinding for its ServiceAccount"
    return ""


def permission_problems(
    granted: list[Grant], running: SchedulerContainer, flags: dict[str, FlagValue], validated: ValidatedSpec
) -> Iterator[LocatedProblem]:
    """Warn of missing RBAC permissions. The input must include all of the ServiceAccount's roles."""
    cluster_wide = [grant for grant in granted if grant.binding.kind != "RoleBinding"]
    if missing := _missing_permissions(granted, flags, validated):
        more = f" and {len(missing) - _RIGHTS_NAMED} more" if missing[_RIGHTS_NAMED:] else ""
        listed = ", ".join(missing[:_RIGHTS_NAMED]) + more
        text = f"no role of the ServiceAccount {running.account or 'default'} may {listed}"
        problem = warning(Code.MISSING_RIGHT, ROOT / "roleRef", f"{text}, so {validated.release} would place no Pod")
        yield LocatedProblem(cluster_wide[0].binding, problem)


def _uses_service_account(validated: ValidatedSpec, flags: dict[str, FlagValue]) -> bool:
    flag_counts = "kubeconfig" in flags and "config" not in flags
    return not flag_counts and not dig(validated.spec.config, "clientConnection", "kubeconfig")


def _missing_permissions(granted: list[Grant], flags: dict[str, FlagValue], validated: ValidatedSpec) -> list[str]:
    lease = lease_of(validated.spec.config, flags)
    needed = needed_rights(validated.runtime, validated.release.minor, None if "$" in str(lease) else lease)
    missing = [right for right in needed if not any(grant.allows(right) for grant in granted)]
    # Where both `list` and `watch` are missing, naming `list` is enough.
    return [str(right) for right in missing if right.verb != "watch" or right._replace(verb="list") not in missing]
