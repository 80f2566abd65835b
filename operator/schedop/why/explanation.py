"""The whole answer about one Pod."""

from collections.abc import Sequence
from typing import NamedTuple

from schedop.why.fix import Fix
from schedop.why.refusals import Verdict
from schedop.why.remedies import Advice
from schedop.why.subject import Subject


class Explanation(NamedTuple):
    subject: Subject
    # The cause, in a sentence or two.
    summary: str = ""
    # In the order in which to consider them.
    fixes: Sequence[Fix | Advice] = ()
    # None if no scheduler was asked.
    verdict: Verdict | None = None
    # None if the input cannot settle the question, or if no scheduler is involved.
    schedulable: bool | None = None
    doubts: Sequence[str] = ()
    # What preemption does or would do, as a sentence.
    preemption: str = ""
    evidence: Sequence[str] = ()
    # By node, the best first, and then by plugin. Nothing is scored where only one node fits.
    scores: dict[str, dict[str, int]] | None = None
