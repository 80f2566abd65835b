"""The Grafana dashboard."""

from typing import NamedTuple

from schedop.gojson.values import Object

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_CHOSEN = 'profile=~"$profile"'
_GRID_WIDTH = 24


class _Panel(NamedTuple):
    title: str
    query: str
    legend: str = ""
    unit: str = "none"


def _profiles_with(kind: str, status: str) -> str:
    return f'count(schedop_profile_condition{{{_CHOSEN},type="{kind}",status="{status}"}}) or vector(0)'


# Each of these should be zero.
_COUNTS = [
    _Panel("Not available", _profiles_with("Available", "False")),
    _Panel("Not scheduling", _profiles_with("Scheduling", "False")),
    _Panel("Need a person", _profiles_with("Stalled", "True")),
    _Panel("Pods that nobody serves", "max(schedop_unserved_pods)"),
]
_GRAPHS = [
    _Panel("Waiting Pods", f"sum by (profile, state) (schedop_waiting_pods{{{_CHOSEN}}}) > 0", "{{profile}} {{state}}"),
    _Panel(
        "Oldest wait",
        f"max by (profile, state) (schedop_oldest_wait_seconds{{{_CHOSEN}}}) > 0",
        "{{profile}} {{state}}",
        "s",
    ),
    _Panel(
        "Why profiles are not Ready",
        f'max by (profile, reason) (schedop_profile_condition{{{_CHOSEN},type="Ready",status="False"}})',
        "{{profile}} {{reason}}",
    ),
    _Panel("Warnings", f"max by (profile, code) (schedop_profile_warnings{{{_CHOSEN}}})", "{{profile}} {{code}}"),
    _Panel("Proofs in the last hour", "sum by (outcome) (increase(schedop_proofs_total[1h]))", "{{outcome}}"),
    _Panel("The guard's bindings", "sum by (outcome) (rate(schedop_guard_bindings_total[5m]))", "{{outcome}}"),
    _Panel("Rollbacks in the last hour", "sum by (rule) (increase(schedop_rollbacks_total[1h]))", "{{rule}}"),
    _Panel("Failed reconciles", "sum(rate(schedop_reconcile_errors_total[5m]))", "failed", "ops"),
    _Panel("Profiles waiting for a reconcile", "max(schedop_queue_depth)", "waiting"),
]


def _row_by_row(panels: list[_Panel], kind: str, across: int, height: int, top: int) -> list[Object]:
    width, steps = _GRID_WIDTH // across, [{"color": "green", "value": None}, {"color": "red", "value": 1}]
    return [
        {
            "type": kind,
            "title": panel.title,
            "datasource": _SOURCE,
            "gridPos": {"x": index % across * width, "y": top + index // across * height, "w": width, "h": height},
            "fieldConfig": {
                "defaults": {"unit": panel.unit, "min": 0, "thresholds": {"mode": "absolute", "steps": steps}}
            },
            "targets": [{"refId": "A", "expr": panel.query, "legendFormat": panel.legend}],
        }
        for index, panel in enumerate(panels)
    ]


def dashboard() -> Object:
    profile = {
        "name": "profile",
        "type": "query",
        "datasource": _SOURCE,
        "query": "label_values(schedop_profile_condition, profile)",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
    }
    panels = [*_row_by_row(_COUNTS, "stat", 4, 4, 0), *_row_by_row(_GRAPHS, "timeseries", 2, 8, 4)]
    return {
        "uid": "schedop",
        "title": "schedop",
        "schemaVersion": 39,
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}, profile]},
        "panels": [{"id": number, **panel} for number, panel in enumerate(panels, 1)],
    }
