"""How many pulses lie in coloured noise? The noise spectrum is fitted along with them."""

import matplotlib.pyplot as plt
import numba
import numpy as np
from scipy import signal, stats

import samplers
from globalfit.additive import AdditiveModel


@numba.njit
def pulse(parameters, times):
    amplitude, centre, width = parameters
    return amplitude * np.exp(-0.5 * ((times - centre) / width) ** 2)


times = np.arange(512) * 0.02
noise = signal.lfilter([0.3], [1, -0.7], np.random.default_rng(1).standard_normal(times.size))
truth = np.array([[3.0, 2.5, 0.08], [2.0, 5.0, 0.05], [2.5, 7.5, 0.15]])
data = noise + sum(pulse(row, times) for row in truth)

priors = {
    "amplitude": stats.uniform(0.5, 4.5),
    "centre": stats.uniform(0, 10),
    "width": stats.loguniform(0.03, 0.5),
}
model = AdditiveModel(
    times, data, {"pulse": samplers.Component(priors, range(9))}, {"pulse": pulse}
)
result = samplers.sample(model, seed=1)
print(result)
print(result.catalog("pulse")[["probability", *priors]].round(3))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
band = model.signal(result)
left.plot(times, data, color="0.7")
left.fill_between(times, band.lower, band.upper, zorder=2)
left.set(xlabel="time", ylabel="data and 90% band of the signal")
frequency, band = model.spectrum(result)
right.fill_between(frequency, band.lower, band.upper)
right.set(xscale="log", yscale="log", xlabel="frequency", ylabel="90% band of the noise spectrum")
figure.savefig("pulses.png")
