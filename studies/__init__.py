"""Long measurements that hold the product against predictions and papers.

A study is a module here whose name does not start with an underscore. The first line of its
docstring describes it, and its `run(output: Path, quick: bool)` writes its figures into `output`
and returns a list of `Check`s.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

ALLOWED_ERRORS = 3.0


@dataclass(frozen=True, kw_only=True)
class Check:
    """A measured value, with its standard `error`, beside its prediction and the paper's value.

    They agree within three errors. With `relation`, the prediction is a bound on one side only.
    `printed_margin` allows for the paper's rounding, or for its having only one draw of the noise.
    """

    quantity: str
    printed: float | None = None
    printed_margin: float = 0.0
    predicted: float
    measured: float
    error: float
    relation: Literal["equal", "at least", "at most"] = "equal"

    @property
    def agrees(self) -> bool:
        return self._allows(self.predicted)

    @property
    def supports(self) -> str | None:
        """Which of the printed and the predicted value the data allow, if there are both."""
        if self.printed is None:
            return None
        if self._allows(self.printed, self.printed_margin):
            same = math.isclose(self.printed, self.predicted, abs_tol=self.printed_margin)
            return ("both" if same else "either") if self.agrees else "printed"
        return "predicted" if self.agrees else "neither"

    def record(self) -> dict[str, Any]:
        return {**asdict(self), "agrees": self.agrees, "supports": self.supports}

    def _allows(self, value: float, margin: float = 0.0) -> bool:
        excess = self.measured - value
        distance = {"equal": abs(excess), "at least": -excess, "at most": excess}[self.relation]
        return bool(distance <= ALLOWED_ERRORS * self.error + margin < math.inf)
