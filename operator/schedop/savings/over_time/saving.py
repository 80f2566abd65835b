"""What one config saves over another beside an autoscaler, in words."""

from typing import NamedTuple

from schedop.savings.over_time.load import LOADS
from schedop.savings.over_time.run import OverTime

# A saving of this much is within the model's own error.
_SMALL_PERCENT = 5


class Saving(NamedTuple):
    figure: str
    # The share that is saved with each load, the least first.
    shares: list[float]
    # The further evictions under the busy load.
    more_evictions: float
    more_waiting: float
    more_pending: float

    @classmethod
    def of(cls, ours: OverTime, default: OverTime, *, has_prices: bool) -> "Saving":
        figure = "cost" if has_prices else "cores"
        shares = sorted(1 - ours.mean(load, figure) / (default.mean(load, figure) or 1) for load in LOADS)
        more = (ours.mean("busy", name) - default.mean("busy", name) for name in ("evictions", "waited"))
        pending = max(ours.range(load, "pending").most - default.range(load, "pending").most for load in LOADS)
        return cls(figure, shares, next(more), next(more), pending)

    @property
    def is_small(self) -> bool:
        return round(100 * self.shares[-1]) <= _SMALL_PERCENT

    def sentence(self, subject: str) -> str:
        """Describe the saving and its price. A config that leaves more Pods Pending saves nothing."""
        if self.more_pending > 0:
            return f"Beside an autoscaler, {subject} leaves {self.more_pending:.0f} more Pods Pending for good."
        evictions, waiting = _difference(self.more_evictions), _difference(self.more_waiting)
        price = f"On a busy day, evictions {evictions}, and the Pods that wait for room {waiting}."
        return f"Beside an autoscaler, {subject} {self._amount()}, compared with the default config. {price}"

    def _amount(self) -> str:
        least, most = (round(100 * share) for share in (self.shares[0], self.shares[-1]))
        if most <= 0:
            return f"saves none of the {self.figure}" + (f", and adds up to {-least}%" if least else "")
        if least < 0:
            return f"saves up to {most}% of the {self.figure} with one load, and adds {-least}% with the other"
        return f"saves {least if least == most else f'{least} to {most}'}% of the {self.figure}"


def _difference(more: float) -> str:
    return f"{'rise' if more > 0 else 'fall'} by about {abs(more):,.0f}" if round(more) else "stay the same"
