"""What a migration changed, dropped or lost, by source field."""

from collections.abc import Iterable
from typing import NamedTuple

from schedop.files.sources import Origin
from schedop.problems.errors import InputError
from schedop.problems.problem import Problem


class Remark(NamedTuple):
    kind: str
    where: str
    text: str

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


class MigrationReport:
    def __init__(self) -> None:
        self.remarks: list[Remark] = []
        # What to do with the old scheduler, if the input is one that runs.
        self.hand_over: list[str] = []
        # The codes for which the operator would refuse the profile.
        self.unaccepted_risks: list[str] = []

    @property
    def losses(self) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind == "loss"]

    def lines(self) -> list[str]:
        """Return the report's lines without duplicates, with the losses last."""
        return [str(remark) for remark in sorted(dict.fromkeys(self.remarks), key=lambda remark: remark.kind == "loss")]

    def refusals(self, *, allow_loss: bool) -> list[str]:
        """Return a line for each reason not to use the profile yet."""
        lines = []
        if self.losses and not allow_loss:
            lines.append("behaviour would be lost; read the losses above, then run again with --allow-loss")
        if codes := ",".join(dict.fromkeys(self.unaccepted_risks)):
            lines.append(f"the profile has risks; remove the risks above, or run again with --ignore-warnings {codes}")
        return [f"schedop: {line}" for line in lines]

    def add(self, kind: str, where: Origin | str, text: str) -> None:
        self.remarks.append(Remark(kind, str(where), text))

    def changed(self, where: Origin | str, text: str) -> None:
        self.add("changed", where, text)

    def dropped(self, where: Origin | str, text: str) -> None:
        """Report a setting that is left out without a loss of behaviour."""
        self.add("dropped", where, text)

    def lost(self, where: Origin | str, text: str) -> None:
        self.add("loss", where, text)


def refuse_errors(origin: Origin, problems: Iterable[Problem]) -> None:
    """Raise InputError if any problem is an error. The problems' fields are paths in `origin`'s file."""
    errors = [Remark("", str(origin._replace(path=p.field)), p.message) for p in problems if p.is_error]
    if errors:
        raise InputError(*map(str, errors[:50]))
