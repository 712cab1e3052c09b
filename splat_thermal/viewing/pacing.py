"""When to draw, and how finely."""

import time
from collections.abc import Callable

REST = 0.2  # Seconds without a change, after which a picture is worth refining.
DRAFT = 0.07  # Seconds that a first picture may take.


class Changes:
    def __init__(self) -> None:
        self.last: dict[str, tuple] = {}

    def __call__(self, name: str, *state: object) -> bool:
        """Whether `state` differs from that of the last call with this name."""
        changed, self.last[name] = self.last.get(name) != state, state
        return changed


class Ladder:
    """A picture is first drawn as finely as can be done at once, and then twice as finely until it is whole."""

    def __init__(self, coarsest: float = 1 / 8) -> None:
        self.coarsest, self.first, self.scale, self.changed_at = coarsest, max(coarsest, 0.5), 0.0, 0.0

    @property
    def whole(self) -> bool:
        return self.scale == 1

    def restart(self) -> None:
        self.scale, self.changed_at = 0.0, time.monotonic()

    def climb(self, draw: Callable[[float], object], drafts: bool = True) -> None:
        """Calls `draw` with the next scale, if one is due."""
        began = time.monotonic()
        if drafts and not self.scale:
            self.scale = self.first
            draw(self.scale)
            took = time.monotonic() - began
            change = 0.5 if took > DRAFT else 2 if took < DRAFT / 3 else 1
            self.first = min(max(self.first * change, self.coarsest), 1)
        elif not self.whole and began > self.changed_at + REST:
            self.scale = 2 * self.scale or 1
            draw(self.scale)
