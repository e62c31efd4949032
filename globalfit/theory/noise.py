"""Gaussian noise that is independent from bin to bin, or from sample to sample."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Noise:
    """The inner product (a|b), for data of the same shape as `level`.

    With a `duration` in seconds, the data are complex bins (dt times the DFT, without zero and the
    Nyquist frequency) and `level` is the one-sided spectrum. Without one, they are real samples
    and `level` is their variance.
    """

    level: np.ndarray
    duration: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "level", np.asarray(self.level, float))
        if not self.level.ndim:
            raise ValueError("give the noise level of every bin or sample, as with np.full")
        if not np.all((self.level > 0) & (self.level < np.inf)):
            raise ValueError("the noise level must be positive and finite")
        if self.duration is not None and not 0 < self.duration < np.inf:
            raise ValueError(f"the duration must be positive, not {self.duration}")

    @property
    def parts(self) -> int:
        """The real numbers in each datum."""
        return 1 if self.duration is None else 2

    @property
    def samples(self) -> int:
        """N, the real numbers in the data."""
        return self.parts * self.level.size

    @property
    def _deviation(self) -> np.ndarray:
        return np.sqrt(self.level if self.duration is None else self.level * self.duration / 4)

    def flatten(self, values: ArrayLike) -> np.ndarray:
        """`values` with its last axes, which must be those of the data, joined into one."""
        values, axes = np.asarray(values), self.level.ndim
        if values.shape[-axes:] != self.level.shape:
            raise ValueError(f"the shape {values.shape} must end in the noise's {self.level.shape}")
        return values.reshape(*values.shape[:-axes], self.level.size)

    def whiten(self, values: Any) -> Any:
        """Real vectors [..., N] whose dot product is (a|b). Sparse, flat rows stay sparse."""
        is_sparse = sparse.issparse(values)
        scaled = (values if is_sparse else self.flatten(values)) * (1 / self._deviation.ravel())
        if self.duration is None:
            if np.iscomplexobj(scaled):
                raise ValueError("complex data need a Noise with a duration")
            return sparse.csr_array(scaled) if is_sparse else scaled
        parts = [scaled.real, scaled.imag]
        return sparse.hstack(parts, format="csr") if is_sparse else np.concatenate(parts, axis=-1)

    def colour(self, whitened: np.ndarray) -> np.ndarray:
        """The inverse of `whiten`."""
        parts = whitened.reshape(*whitened.shape[:-1], self.parts, self.level.size)
        flat = parts[..., 0, :] if self.duration is None else np.array([1, 1j]) @ parts
        return flat.reshape(*whitened.shape[:-1], *self.level.shape) * self._deviation

    def inner(self, a: ArrayLike, b: ArrayLike | None = None) -> Any:
        """(a|b), or (a|a), for each entry of the leading axes."""
        left = self.whiten(a)
        return np.vecdot(left, left if b is None else self.whiten(b))

    def power(self, values: ArrayLike) -> np.ndarray:
        """The periodogram, whose mean for this noise is `level`."""
        return np.abs(np.asarray(values) / self._deviation) ** 2 * self.level / self.parts

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.colour(rng.standard_normal(self.samples))

    def rescaled(self, basis: np.ndarray, coefficients: np.ndarray) -> Noise:
        """The noise whose ln(level) is higher by that sum of the functions in `basis`."""
        return replace(self, level=self.level * np.exp(np.tensordot(coefficients, basis, 1)))


def spline_basis(shape: tuple[int, ...], nodes: int, *, shared: bool = True) -> np.ndarray:
    """A noise model [parameter, *shape]: ln(level) is a natural cubic spline along the last axis.

    The nodes are evenly spaced; one node is a constant. The other axes, such as channels, have
    one spline between them or, with `shared=False`, one each.
    """
    from scipy.interpolate import CubicSpline

    if not 1 <= nodes <= shape[-1]:
        raise ValueError(f"a spline over {shape[-1]} bins takes 1 to {shape[-1]} nodes")
    curves = np.ones((1, shape[-1]))
    if nodes > 1:
        spline = CubicSpline(np.linspace(0, 1, nodes), np.eye(nodes), axis=1, bc_type="natural")
        curves = spline(np.linspace(0, 1, shape[-1]))
    channels = int(np.prod(shape[:-1]))
    return np.kron(np.ones(channels) if shared else np.eye(channels), curves).reshape(-1, *shape)
