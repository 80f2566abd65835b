"""ServiceMonitors and alert rules for the Prometheus operator, and the dashboard for Grafana's sidecar."""

import json

from schedop.api import names
from schedop.gojson.values import Object
from schedop.install.dashboard import dashboard
from schedop.install.rbac import manifest
from schedop.problems.codes import Code
from schedop.resources.merge import merged
from schedop.resources.objects import SCHEDULER_LABELS

_API = "monitoring.coreos.com/v1"
# The project has no address of its own yet. The chart's monitoring.runbookUrl gives that of your copy.
RUNBOOK = "docs/guides/runbook.md"
TOKEN_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/token"
# These warnings arise without an edit of the profile, or take a safeguard away.
_PRESSING_WARNINGS = (Code.NEXT_VERSION_REFUSES, Code.VERSION_SKEW, Code.UNKNOWN_VERSION, Code.NOT_PROVED)


def _alert(name: str, expression: str, wait: str, severity: str, summary: str) -> Object:
    return {
        "alert": name,
        "expr": expression,
        "for": wait,
        "labels": {"severity": severity},
        "annotations": {"summary": summary, "runbook_url": f"{RUNBOOK}#{name.lower()}"},
    }


def _condition(kind: str, status: str) -> str:
    return f'schedop_profile_condition{{type="{kind}",status="{status}"}}'


def alert_rules() -> Object:
    pressing = "|".join(_PRESSING_WARNINGS)
    rules = [
        _alert(
            "SchedulerUnavailable",
            f"max by (profile) ({_condition('Available', 'False')}) unless on (profile) schedop_profile_dormant == 1",
            "2m",
            "critical",
            "SchedulerProfile {{ $labels.profile }} has no working scheduler, so its Pods stay Pending.",
        ),
        _alert(
            "SchedulerNotScheduling",
            f"max by (profile, reason) ({_condition('Scheduling', 'False')})",
            "2m",
            "critical",
            "SchedulerProfile {{ $labels.profile }} does not place its Pods: {{ $labels.reason }}.",
        ),
        _alert(
            "SchedulerRolledBack",
            'max by (profile) (schedop_profile_condition{type="Stalled",reason="RolledBack"})',
            "0m",
            "warning",
            "SchedulerProfile {{ $labels.profile }} stopped placing Pods and was rolled back.",
        ),
        _alert(
            "SchedulerProofFailed",
            'max by (profile) (schedop_profile_condition{type="Stalled",reason="ProofFailed"})',
            "2m",
            "warning",
            "An edit of SchedulerProfile {{ $labels.profile }} failed its proof. The old scheduler serves on.",
        ),
        _alert(
            "SchedulerPodsWaiting",
            'max by (profile, state) (schedop_oldest_wait_seconds{state=~"unanswered|error"}) > 600',
            "5m",
            "warning",
            "A Pod of SchedulerProfile {{ $labels.profile }} has been in the state {{ $labels.state }} for 15 minutes.",
        ),
        _alert(
            "SchedulerPodsUnschedulable",
            'max by (profile) (schedop_oldest_wait_seconds{state="unschedulable"}) > 600',
            "5m",
            "warning",
            "A Pod of SchedulerProfile {{ $labels.profile }} has fit no node for 15 minutes. Run `schedop why -A`.",
        ),
        _alert(
            "SchedulerPodsStuck",
            "max by (profile) (schedop_stuck_pods) > 0",
            "5m",
            "warning",
            "Pods are stuck on SchedulerProfile {{ $labels.profile }}, although no check finds a fault in it.",
        ),
        _alert(
            "SchedulerNameUnserved",
            "max(schedop_unserved_pods) > 0",
            "10m",
            "warning",
            "Pods name a scheduler that no profile serves, and no scheduler answers them.",
        ),
        _alert(
            "SchedulerRouteFallback",
            "sum by (profile, reason) (increase(schedop_route_fallbacks_total[10m])) > 0",
            "0m",
            "warning",
            "Pods meant for SchedulerProfile {{ $labels.profile }} kept the default scheduler: {{ $labels.reason }}.",
        ),
        _alert(
            "SchedulerRoutingDown",
            f"max by (profile, reason) ({_condition('Routing', 'False')})",
            "5m",
            "warning",
            "The route of SchedulerProfile {{ $labels.profile }} does not work: {{ $labels.reason }}.",
        ),
        _alert(
            "SchedulerProfileWarning",
            f'max by (profile, code) (schedop_profile_warnings{{code=~"{pressing}"}})',
            "1h",
            "info",
            "SchedulerProfile {{ $labels.profile }} has the warning {{ $labels.code }}.",
        ),
        _alert(
            "SchedulerProfileStalled",
            f"max by (profile, reason) ({_condition('Stalled', 'True')})",
            "10m",
            "warning",
            "SchedulerProfile {{ $labels.profile }} is stalled until someone acts: {{ $labels.reason }}.",
        ),
        _alert(
            "SchedopGuardUnreachable",
            f"max({_condition('Guarded', 'False')})",
            "5m",
            "warning",
            "The API server does not reach schedop's guard, so two schedulers can take the same room.",
        ),
        _alert(
            "SchedopReconcileErrors",
            "sum(rate(schedop_reconcile_errors_total[5m])) > 0",
            "15m",
            "warning",
            "The schedop operator keeps failing to reconcile.",
        ),
        _alert(
            "SchedopNoLeader",
            "absent(schedop_leader == 1)",
            "5m",
            "warning",
            "No schedop operator leads. The schedulers run on, but edits are not applied.",
        ),
    ]
    return {"groups": [{"name": "schedop", "rules": rules}]}


def monitoring() -> list[Object]:
    programs = [names.OPERATOR_NAME, names.WEBHOOK_NAME, names.GUARD_NAME]
    own = {"key": "app.kubernetes.io/name", "operator": "In", "values": programs}
    operator = {"selector": {"matchExpressions": [own]}, "endpoints": [{"port": "http"}]}
    secure = {
        "port": "https-metrics",
        "scheme": "https",
        "bearerTokenFile": TOKEN_FILE,
        # kube-scheduler makes itself a new certificate at every start.
        "tlsConfig": {"insecureSkipVerify": True},
    }
    schedulers = {
        "namespaceSelector": {"matchNames": [names.SCHEDULER_NAMESPACE]},
        "selector": {"matchLabels": SCHEDULER_LABELS},
        "targetLabels": [names.PROFILE_LABEL],
        "endpoints": [secure, {"port": "http-metrics"}],
    }
    data = {"schedop.json": json.dumps(dashboard(), indent=1) + "\n"}
    board = manifest("v1", "ConfigMap", "schedop-dashboard", names.OPERATOR_NAMESPACE, data=data)
    return [
        manifest(_API, "ServiceMonitor", "schedop", names.OPERATOR_NAMESPACE, spec=operator),
        manifest(_API, "ServiceMonitor", "schedop-schedulers", names.OPERATOR_NAMESPACE, spec=schedulers),
        manifest(_API, "PrometheusRule", "schedop", names.OPERATOR_NAMESPACE, spec=alert_rules()),
        merged(board, {"metadata": {"labels": {"grafana_dashboard": "1"}}}),
    ]
