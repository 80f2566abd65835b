"""What `schedop why -o json` prints."""

from collections.abc import Iterator

from schedop.gojson.output import JsonOutput
from schedop.gojson.values import Object
from schedop.why.explain import Explanation
from schedop.why.fixes import Fix
from schedop.why.output.fix_words import summary_of, yaml_of
from schedop.why.output.text import advice_of
from schedop.why.remedies import Means, edited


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
    fits: int | None = None
    gives_up: list[str] = []
    unknown: list[str] = []
    pod_patch: list[Object] | None = None
    yaml: str | None = None
    uncordon: str | None = None
    end_pods: list[str] | None = None
    add_node: _NewNode | None = None


class PodOutput(JsonOutput):
    pod: str
    node: str | None
    schedulable: bool | None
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


def pod_output(found: Explanation, routed_to: str | None, notes: list[str]) -> PodOutput:
    pod, verdict, scores = found.subject.pod, found.verdict, found.scores or {}
    saved = found.subject.cluster.snapshot.profile_serving(pod.scheduler_name)
    fixes = [_fix(found, *each) for each in found.fixes] + [
        _Fix(summary=each, checked=False) for each in advice_of(found)
    ]
    return PodOutput(
        pod=pod.key,
        node=pod.node,
        schedulable=found.schedulable,
        unknown=list(found.doubts),
        recorded=pod.recorded_message,
        causes=list(_causes(found)),
        preemption=found.preemption or None,
        fixes=sorted(fixes, key=lambda fix: bool(fix.gives_up)),
        scheduler_name=pod.scheduler_name,
        served_by=saved.name if saved else None,
        routed_to=routed_to,
        fitting=verdict.fitting,
        scores=[_Score(node=node, total=sum(each.values()), plugins=each) for node, each in scores.items()],
        left_out=notes,
    )


def _causes(found: Explanation) -> Iterator[_Cause]:
    if found.not_scheduled:
        yield _Cause(plugin=None, message=found.not_scheduled, nodes=[])
    for refusal in found.verdict.refusals:
        yield from (_Cause(plugin=plugin, message=each.text, nodes=refusal.nodes) for plugin, each in refusal.causes)


def _fix(found: Explanation, fix: Fix, doubts: list[str]) -> _Fix:
    pod = found.subject.pod
    return _Fix(
        summary=summary_of(fix, pod),
        checked=not doubts,
        fits=fix.fits,
        gives_up=fix.gives_up,
        unknown=doubts,
        pod_patch=edited(pod, fix.edits)[1] or None,
        yaml=yaml_of(fix, pod) or None,
        uncordon=fix.node.name if fix.means == Means.UNCORDON else None,
        end_pods=[each.key for each in fix.victims] or None,
        add_node=_NewNode(like=fix.node.name, labels=fix.new_labels) if fix.means == Means.ADD_NODE else None,
    )
