"""Numerical derivatives of any template, with steps that suit each parameter's units."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from globalfit.theory.noise import Noise

Template = Callable[[np.ndarray], np.ndarray]

# A step changes the signal by this share: far above rounding, yet curvature errs by its square.
RELATIVE_CHANGE = 1e-4
_LARGEST_GROWTH = 100.0


def gradients(
    template: Template, parameters: ArrayLike, noise: Noise, steps: ArrayLike | None = None
) -> np.ndarray:
    """The derivatives [parameter, *data] of `template(parameters)`, by central differences."""
    point = np.array(parameters, float)
    steps = difference_steps(template, point, noise) if steps is None else steps
    rows = []
    for index, offset in enumerate(np.eye(point.size) * np.asarray(steps)):
        above, below = point + offset, point - offset
        rows.append((template(above) - template(below)) / (above[index] - below[index]))
    return np.array(rows)


def difference_steps(template: Template, parameters: ArrayLike, noise: Noise) -> np.ndarray:
    """For each parameter, the step that changes the signal by about `RELATIVE_CHANGE`.

    A step grows from far too small, since a large one may leave the template's domain. It stops
    at a hundredth of the parameter's value, or of one if that is larger.
    """
    point = np.array(parameters, float)
    signal = template(point)
    if not np.isfinite(signal).all():
        raise ValueError(f"the template is not finite at {point.tolist()}")
    wanted = RELATIVE_CHANGE * (np.sqrt(noise.inner(signal)) or 1.0)
    steps = np.where(point == 0, 1e-40, 1e-13 * np.abs(point))
    limits = 0.01 * np.maximum(np.abs(point), 1)
    for index, direction in enumerate(np.eye(point.size)):
        while steps[index] < limits[index]:
            change = np.sqrt(noise.inner(template(point + steps[index] * direction) - signal))
            if not change < wanted / 3:
                break
            growth = wanted / max(change, wanted / _LARGEST_GROWTH)
            steps[index] = min(steps[index] * growth, limits[index])
    return steps
