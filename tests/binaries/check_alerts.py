"""The alert rules under promtool: `make alerts`. Not in `make test`, because conda-forge has no promtool."""

import json

from schedop.install.dashboard import dashboard
from schedop.install.monitoring import alert_rules
from tests.binaries.test_packaging import run


def test_the_alerts_fire_when_they_should(tmp_path):
    def fires(alert, at, **labels):
        rule = next(candidate for candidate in alert_rules()["groups"][0]["rules"] if candidate["alert"] == alert)
        summary = rule["annotations"]["summary"]
        for name, value in labels.items():
            summary = summary.replace(f"{{{{ $labels.{name} }}}}", value)
        return {
            "alertname": alert,
            "eval_time": at,
            "exp_alerts": [
                {"exp_labels": labels | rule["labels"], "exp_annotations": rule["annotations"] | {"summary": summary}}
            ],
        }

    series = {
        'schedop_profile_condition{profile="down",type="Available",status="False",reason="NoLeader"}': "1+0x30",
        'schedop_profile_condition{profile="fine",type="Available",status="True",reason="Serving"}': "1+0x30",
        'schedop_profile_condition{profile="typo",type="Stalled",status="True",reason="InvalidSpec"}': "1+0x30",
        'schedop_profile_condition{profile="mute",type="Scheduling",status="False",reason="NoVerdict"}': "1+0x30",
        'schedop_profile_condition{profile="fine",type="Scheduling",status="Unknown",reason="NotWatched"}': "1+0x30",
        'schedop_profile_condition{profile="back",type="Stalled",status="True",reason="RolledBack"}': "1+0x4",
        'schedop_profile_condition{profile="held",type="Stalled",status="True",reason="ProofFailed"}': "1+0x4",
        'schedop_oldest_wait_seconds{profile="mute",state="error"}': "0+60x30",
        'schedop_oldest_wait_seconds{profile="fine",state="unschedulable"}': "0+60x30",
        'schedop_profile_warnings{profile="fine",code="NextVersionRefuses"}': "1+0x70",
        'schedop_profile_warnings{profile="fine",code="PackingOpposed"}': "1+0x70",
        'schedop_profile_condition{profile="lost",type="Routing",status="False",reason="NoWebhook"}': "1+0x30",
        'schedop_route_fallbacks_total{profile="down",reason="LeaseOverdue"}': "0 0 5+0x30",
        'schedop_route_fallbacks_total{profile="fine",reason="LeaseOverdue"}': "0+0x30",
        'schedop_profile_condition{profile="next",type="Available",status="False",reason="NoReadyReplicas"}': "1+0x30",
        'schedop_profile_dormant{profile="next"}': "1+0x30",
        'schedop_profile_dormant{profile="down"}': "0+0x30",
        'schedop_stuck_pods{profile="shared"}': "2+0x30",
        'schedop_stuck_pods{profile="fine"}': "0+0x30",
        'schedop_profile_condition{profile="fine",type="Guarded",status="False",reason="GuardUnreachable"}': "1+0x30",
        "schedop_unserved_pods": "3+0x30",
        "schedop_reconcile_errors_total": "0+1x30",
        "schedop_leader": "1+0x10 0+0x20",
    }
    checks = [
        fires("SchedulerUnavailable", "3m", profile="down"),
        fires("SchedulerProfileStalled", "11m", profile="typo", reason="InvalidSpec"),
        fires("SchedulerNotScheduling", "3m", profile="mute", reason="NoVerdict"),
        fires("SchedulerRolledBack", "1m", profile="back"),
        fires("SchedulerProofFailed", "3m", profile="held"),
        fires("SchedulerPodsWaiting", "17m", profile="mute", state="error"),
        fires("SchedulerPodsUnschedulable", "17m", profile="fine"),
        {"alertname": "SchedulerPodsUnschedulable", "eval_time": "14m", "exp_alerts": []},
        fires("SchedulerPodsStuck", "6m", profile="shared"),
        fires("SchedulerNameUnserved", "11m"),
        fires("SchedulerProfileWarning", "61m", profile="fine", code="NextVersionRefuses"),
        fires("SchedulerRouteFallback", "3m", profile="down", reason="LeaseOverdue"),
        {"alertname": "SchedulerRouteFallback", "eval_time": "15m", "exp_alerts": []},
        fires("SchedulerRoutingDown", "6m", profile="lost", reason="NoWebhook"),
        fires("SchedopGuardUnreachable", "6m"),
        fires("SchedopReconcileErrors", "20m"),
        fires("SchedopNoLeader", "20m"),
        {"alertname": "SchedopNoLeader", "eval_time": "9m", "exp_alerts": []},
    ]
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": v} for name, v in series.items()],
        "alert_rule_test": checks,
    }
    (tmp_path / "rules.yaml").write_text(json.dumps(alert_rules()))
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [case]}))
    assert "15 rules found" in run("promtool", "check", "rules", "rules.yaml", cwd=tmp_path)
    run("promtool", "test", "rules", "test.yaml", cwd=tmp_path)


def test_the_dashboards_queries_are_promql(tmp_path):
    queries = [panel["targets"][0]["expr"].replace("$profile", ".*") for panel in dashboard()["panels"]]
    rules = [{"record": f"panel_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(queries)} rules found" in run("promtool", "check", "rules", "rules.yaml", cwd=tmp_path)
