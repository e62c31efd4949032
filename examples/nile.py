"""When did the flow of the Nile change? Annual volumes at Aswan, 1871-1970, from statsmodels."""

import matplotlib.pyplot as plt
import numba
import numpy as np
from scipy import stats
from statsmodels.datasets import nile

import samplers

record = nile.load().data
years, flow = record["year"].to_numpy(), record["volume"].to_numpy()


@numba.njit
def level(changes, fixed):
    """The first level, until each change in turn sets a new one."""
    levels, since = np.full(years.size, fixed[0]), np.zeros(years.size)
    for year, new_level in changes:
        for index in range(years.size):
            if since[index] < year <= years[index]:
                levels[index], since[index] = new_level, year
    return levels


@numba.njit
def log_likelihood(changes, fixed):
    sigma = fixed[1]
    return -0.5 * np.sum(((flow - level(changes, fixed)) / sigma) ** 2) - flow.size * np.log(sigma)


any_level = stats.norm(900, 200)
change = samplers.Component({"year": stats.uniform(1871, 99), "level": any_level}, stats.poisson(1))
model = samplers.Model(
    log_likelihood,
    components={"change": change},
    parameters={"first_level": any_level, "sigma": stats.loguniform(30, 500)},
)
result = samplers.sample(model, seed=1)
print(result)
print(result.catalog("change").round(2).to_string())

band = result.predictive(level)
plt.plot(years, flow, ".", color="0.4")
plt.fill_between(years, band.lower, band.upper, step="mid", alpha=0.6)
plt.xlabel("year")
plt.ylabel("flow (10$^8$ m$^3$) and 90% band of its level")
plt.savefig("nile.png")
