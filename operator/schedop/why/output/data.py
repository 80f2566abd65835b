"""What `schedop why -o json` prints."""

from collections.abc import Iterator, Sequence

from schedop.gojson.output import JsonOutput
from schedop.gojson.values import Object
from schedop.gojson.yaml_writer import to_yaml
from schedop.why.explanation import Explanation
from schedop.why.fix import Fix
from schedop.why.output.fix_words import commands_of, patch_of, summary_of
from schedop.why.output.text import shell_line
from schedop.why.refusals import Verdict
from schedop.why.remedies import Advice, edited


class _Score(JsonOutput):
    node: str
    total: int
    plugins: dict[str, int]


class _Cause(JsonOutput):
    plugin: str | None
    message: str
    # The group of nodes that the same plugins refuse.
    nodes: list[str]


class _NewNode(JsonOutput):
    like: str
    labels: dict[str, str]


class _Fix(JsonOutput):
    summary: str
    checked: bool
    commands: list[str]
    fits: int | None = None
    placed: int | None = None
    left: int | None = None
    gives_up: list[str] = []
    unknown: list[str] = []
    pod_patch: list[Object] | None = None
    yaml: str | None = None
    uncordon: str | None = None
    end_pods: list[str] | None = None
    add_node: _NewNode | None = None
    add_nodes: list[_NewNode] | None = None


class PodOutput(JsonOutput):
    pod: str
    node: str | None
    schedulable: bool | None
    summary: str
    evidence: list[str]
    unknown: list[str]
    recorded: str | None
    causes: list[_Cause]
    preemption: str | None
    fixes: list[_Fix]
    scheduler_name: str
    served_by: str | None
    routed_to: str | None
    fitting: list[str]
    scores: list[_Score]
    left_out: list[str]


class RefusedOutput(JsonOutput):
    workload: str
    message: str


class PodsOutput(JsonOutput):
    pods: list[PodOutput]
    refused: list[RefusedOutput]


def pod_output(found: Explanation, routed_to: str | None, notes: list[str], kubectl: Sequence[str]) -> PodOutput:
    pod, verdict, scores = found.subject.pod, found.verdict or Verdict([], [], {}), found.scores or {}
    saved = found.subject.cluster.snapshot.profile_serving(pod.scheduler_name)
    return PodOutput(
        summary=found.summary,
        evidence=list(found.evidence),
        pod=pod.key,
        node=pod.node,
        schedulable=found.schedulable,
        unknown=list(found.doubts),
        recorded=pod.recorded_message,
        causes=list(_causes(found)),
        preemption=found.preemption or None,
        fixes=[_fix(found, fix, kubectl) for fix in found.fixes],
        scheduler_name=pod.scheduler_name,
        served_by=saved.name if saved else None,
        routed_to=routed_to,
        fitting=verdict.fitting,
        scores=[_Score(node=node, total=sum(score.values()), plugins=score) for node, score in scores.items()],
        left_out=notes,
    )


def _causes(found: Explanation) -> Iterator[_Cause]:
    refusals = found.verdict.refusals if found.verdict else []
    if found.summary and not refusals:
        yield _Cause(plugin=None, message=found.summary, nodes=[])
    for refusal in refusals:
        yield from (_Cause(plugin=plugin, message=cause.text, nodes=refusal.nodes) for plugin, cause in refusal.causes)


def _fix(found: Explanation, fix: Fix | Advice, kubectl: Sequence[str]) -> _Fix:
    if isinstance(fix, Advice):
        return _Fix(
            summary=fix.text, checked=False, commands=[shell_line(kubectl, command) for command in fix.commands]
        )
    subject, patch = found.subject, patch_of(fix, found.subject)
    added = [_NewNode(like=node.name, labels=fix.new_labels) for node in fix.added]
    return _Fix(
        summary=summary_of(fix, subject),
        checked=fix.is_checked,
        commands=[shell_line(kubectl, sequence) for sequence in commands_of(fix, subject)],
        fits=fix.fits,
        placed=fix.outcome.placed,
        left=fix.outcome.left,
        gives_up=fix.gives_up,
        unknown=list(fix.outcome.doubts),
        pod_patch=edited(subject.pod, fix.edits)[1] or None,
        yaml=to_yaml(patch) if patch else None,
        uncordon=fix.uncordoned[0].name if fix.uncordoned else None,
        end_pods=[pod.key for pod in fix.ended] or None,
        add_node=added[0] if added else None,
        add_nodes=added or None,
    )
