"""Long measurements that hold the product against predictions and papers.

A study is a module here whose name does not start with an underscore. The first line of its
docstring describes it, and its `run(output: Path, quick: bool)` writes its figures into `output`
and returns a list of `Check`s.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal

ALLOWED_ERRORS = 3.0


@dataclass(frozen=True, kw_only=True)
class Check:
    """A measured value, with its standard `error`, beside its prediction and the paper's value.

    They agree within three errors. With `relation`, the prediction is a bound on one side only.
    """

    quantity: str
    printed: float | None = None
    predicted: float
    measured: float
    error: float
    relation: Literal["equal", "at least", "at most"] = "equal"

    @property
    def agrees(self) -> bool:
        excess = self.measured - self.predicted
        distance = {"equal": abs(excess), "at least": -excess, "at most": excess}[self.relation]
        return bool(distance <= ALLOWED_ERRORS * self.error < float("inf"))

    def record(self) -> dict[str, Any]:
        return {**asdict(self), "agrees": self.agrees}
