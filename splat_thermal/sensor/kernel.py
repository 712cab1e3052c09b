"""How much a reading owes to each moment before it. An *age* is the time from that moment to the reading.

The kernel is the thermal decay, cut at `span`, averaged over a box of `exposure` centred on the reading.
All of it is in closed form, in float64, and differentiable in `tau`.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

FORGOTTEN = 30  # Time constants after which nothing is left, to float32.


@dataclass(frozen=True)
class Kernel:
    tau: Tensor  # []
    exposure: float
    span: float | None = None  # The time since the frame whose reading is carried. None takes the whole tail.

    @cached_property
    def _lag(self) -> float:
        """`tau` as a plain number, for what needs no gradient."""
        return self.tau.item()

    @property
    def carried(self) -> Tensor:
        """The share that the previous reading has already measured."""
        return torch.exp(-self._span / self.tau) if self.span and self._lag > 0 else torch.zeros_like(self.tau)

    @property
    def _span(self) -> float:
        return min(self.span or math.inf, FORGOTTEN * self._lag)

    @property
    def duration(self) -> float:
        """How long the part that matters lasts."""
        return min(self._span, 4 * self._lag) + self.exposure

    def share(self, ages: Tensor) -> tuple[Tensor, Tensor]:
        """The kernel's weight up to each age, and the integral of that over age."""
        if self.exposure:
            ages = torch.stack([ages + self.exposure / 2, ages - self.exposure / 2])
        # The decay alone, integrated once, twice and three times.
        inside, beyond = ages.clamp(0, self._span), (ages - self._span).clamp(min=0)
        once = -torch.expm1(-inside / self.tau) if self._lag > 0 else (ages > 0).to(ages)
        within = inside - self.tau * once
        twice = within.addcmul(beyond, once)
        if not self.exposure:
            return once, twice
        thrice = inside.square() / 2 - self.tau * within + beyond * (within + twice) / 2
        return (twice[0] - twice[1]) / self.exposure, (thrice[0] - thrice[1]) / self.exposure

    def bins(self, count: int) -> tuple[Tensor, Tensor]:
        """Each bin's centroid and exact weight, `[count]` each. With `carried`, the weights sum to one."""
        if not self.duration:
            return self.tau.new_zeros(1), self.tau.new_ones(1)
        # Bins widen as the decay dies away: in step with its square root, which about evens out their errors.
        steps = torch.linspace(0, 1, count + 1, dtype=torch.float64)
        edges = (steps - 0.5) * self.exposure
        if self._lag > 0:
            scale = 2 * self._lag
            edges -= scale * torch.log1p(steps * math.expm1(-self._span / scale))
        share, integral = self.share(edges)
        weights = share.diff()
        return ((edges * share).diff() - integral.diff()) / weights, weights
