"""From the inventory of an old set-up to one SchedulerProfile."""

from collections.abc import Callable, Collection
from functools import partial

from schedop.api import names
from schedop.files.setup.checks import lease_of
from schedop.files.setup.command_line import value_of
from schedop.files.sources import Origin, Source
from schedop.gojson.values import Object, dig, map_at
from schedop.migrate.finish.hand_over import hand_over, must_wait
from schedop.migrate.finish.related_objects import report_related_objects
from schedop.migrate.finish.shorten import shorten
from schedop.migrate.finish.workload import WorkloadConverter
from schedop.migrate.from_kai.draft import kai_draft
from schedop.migrate.from_kube_scheduler.draft import kube_draft
from schedop.migrate.from_kube_scheduler.steps import add_missing_steps
from schedop.migrate.image import Image
from schedop.migrate.read.flags import parse
from schedop.migrate.read.inventory import Inventory
from schedop.migrate.report import MigrationReport
from schedop.problems.codes import RISKS, Code
from schedop.problems.errors import InputError
from schedop.problems.problem import FieldPath
from schedop.problems.text import show
from schedop.resources.merge import merged
from schedop.schedulers.kai.flags import KNOWN
from schedop.schedulers.release import Release
from schedop.schedulers.table import NEWEST, table
from schedop.schedulers.validation import HOW_TO_ACCEPT, ValidatedSpec, validate_spec

# These flags name files that the operator provides or does not need.
_REPLACED_FILES = ("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig", "log-file", "log-dir")
_WITHOUT_EFFECT = {
    Code.UNKNOWN_FIELD,
    Code.UNUSED_ARGS,
    Code.DISABLES_NOTHING,
    Code.IGNORED,
    Code.IGNORED_WEIGHT,
    Code.REPLACED,
}


class Migration:
    def __init__(
        self,
        sources: list[Source],
        command_line: list[str],
        name: str | None,
        cluster: Release | None,
        read_local: Callable[[str], list[Source]] | None = None,
    ) -> None:
        self.report = MigrationReport()
        self._chosen_name, self._cluster = name, cluster
        self._inventory = Inventory(sources, read_local, self.report)
        running = self._inventory.running
        typed = [(word, Origin(None)) for word in command_line]
        if running and typed:
            raise InputError("give the flags either in a manifest or after --, not both")
        self._is_kai = self._inventory.is_kai or any(word.startswith("--scheduler-conf") for word in command_line)
        known = KNOWN | {"leader-elect": table(NEWEST).flags["leader-elect"]} if self._is_kai else table(NEWEST).flags
        self._flags = parse(running.words() if running else typed, known, self.report)
        # The scheduler names that the old set-up serves.
        self.served: list[str] = []

    @property
    def has_scheduler(self) -> bool:
        return self._inventory.running is not None

    def run(self, accepted_risks: Collection[str] = ()) -> Object:
        """Return the SchedulerProfile, and fill in `report` and `served`."""
        inventory, report = self._inventory, self.report
        convert = kai_draft if self._is_kai else kube_draft
        name, spec, image, self.served = convert(inventory, dict(self._flags), self._chosen_name, self._cluster, report)
        self._add_workload(name, spec, image)

        validate = partial(validate_spec, name, cluster=self._cluster)
        spec = add_missing_steps({key: value for key, value in spec.items() if value}, validate, report)
        validated = validate(spec)
        _refuse_faults(validated)
        self._remove_unmounted_files(spec, validated)
        spec, validated = self._shortened(spec, validate)
        self._report_warnings(validated)
        spec = accepting_risks(spec, validated, accepted_risks, report)

        lease = None if self._is_kai else lease_of(inventory.old_config, self._flags)
        report_related_objects(inventory, lease, validated, report)
        report.hand_over = hand_over(inventory, name, self.served, validated.scheduler.name)
        if must_wait(inventory, self.served):
            spec = {"suspend": True} | spec
        profile = {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": name}}
        return profile | ({"spec": spec} if spec else {})

    def _add_workload(self, name: str, spec: Object, image: Image) -> None:
        inventory = self._inventory
        self._replace_volumes()
        workload = {"image": image.reference} if image.reference else {}
        if inventory.running:
            workload |= WorkloadConverter(inventory.running, name, inventory.replaced_volumes, self.report).convert(
                image
            )
        spec["workload"] = merged(workload, spec.get("workload"))
        if spec.get("customPlugins") and not image.reference:
            text = "set workload.image to a build that has the custom plugins, and version to its release"
            self.report.add("note", "", text)

    def _remove_unmounted_files(self, spec: Object, validated: ValidatedSpec) -> None:
        """Remove each field that names a file which is not mounted, since the scheduler would not start with it."""
        for problem in validated.problems:
            if problem.code is Code.FILE_NOT_MOUNTED:
                file = map_at(spec, *problem.field[1:-1]).pop(str(problem.field[-1]))
                text = f"{show(file)} stays with the old scheduler; mount a Secret there under workload.podTemplate"
                self.report.lost(str(FieldPath(problem.field[2:])), f"{text}, then set {problem.field} again")

    def _report_warnings(self, validated: ValidatedSpec) -> None:
        for problem in validated.problems:
            if problem.code not in (Code.STOCK_IMAGE, *RISKS) and (
                problem.code is not Code.VERSION_SKEW or self._cluster
            ):
                self.report.add("warning", f"in the result, {problem.field}", f"{problem.message} [{problem.code}]")

    def _replace_volumes(self) -> None:
        inventory = self._inventory
        words = [*inventory.running.written_words, *inventory.running.words()] if inventory.running else []
        for given in filter(None, (value_of(flag, words) for flag in _REPLACED_FILES)):
            inventory.replace_volume_of(given.value)
        inventory.replace_volume_of(str(dig(inventory.old_config, "clientConnection", "kubeconfig") or ""))

    def _shortened(self, spec: Object, validate: Callable[[Object], ValidatedSpec]) -> tuple[Object, ValidatedSpec]:
        before = validate(spec)
        shorter = shorten(spec, before, validate)
        after = validate(shorter)
        remaining = {(problem.code, problem.text) for problem in after.problems}
        for problem in before.problems:
            if problem.code in _WITHOUT_EFFECT and (problem.code, problem.text) not in remaining:
                self.report.dropped(str(FieldPath(problem.field[2:])), problem.message)
        if shorter != spec:
            self.report.add("note", "", "whatever equals the target version's default is left out")
        return shorter, after


def accepting_risks(
    spec: Object, validated: ValidatedSpec, accepted: Collection[str], report: MigrationReport
) -> Object:
    """Report the spec's risks, and return the spec with the accepted risks under ignoreWarnings."""
    codes = list(spec.get("ignoreWarnings", ()))
    for problem in validated.unaccepted_risks:
        report.add(
            "risk", f"in the result, {problem.field}", f"{problem.message.partition(HOW_TO_ACCEPT)[0]} [{problem.code}]"
        )
        (codes if problem.code in accepted else report.unaccepted_risks).append(str(problem.code))
    return spec | {"ignoreWarnings": list(dict.fromkeys(codes))} if codes else spec


def _refuse_faults(validated: ValidatedSpec) -> None:
    if errors := [problem for problem in validated.problems if problem.is_error and problem.code not in RISKS]:
        lines = (f"  {problem.field}: {problem.message}" for problem in errors[:50])
        raise InputError("the input has faults that would carry over to the profile:", *lines)
