"""How the cost of a burst fit grows with the data: python benchmarks/bursts.py

Each size runs in a fresh process, through the public call, for the same number of sweeps.
"""

import resource
import subprocess
import sys
import tempfile
import time

SIZES = ((4, 1024), (8, 2048), (32, 4096))
SWEEPS = 64


def measure(duration: int, sample_rate: int) -> None:
    import numpy as np
    from gwpy.timeseries import TimeSeries

    from globalfit.burst import BurstSettings, analyse
    from samplers.settings import Settings

    rate, gps, rng = 16384, 1e9 + 20, np.random.default_rng(0)
    times = np.arange(40 * rate) / rate - 20
    pulse = 0.9 * np.exp(-((times / 0.02) ** 2)) * np.cos(2 * np.pi * 120 * times)
    strain = {
        name: TimeSeries(1e-21 * (pulse + rng.standard_normal(times.size)), t0=1e9, dt=1 / rate)
        for name in ("H1", "L1")
    }
    model = BurstSettings(duration=duration, sample_rate=sample_rate)
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        run = analyse(strain, gps, folder, model=model, settings=Settings(max_sweeps=SWEEPS))
        seconds, summary = time.process_time() - started, run.summary
    per_call = 1e6 * summary["cpu_seconds"] / summary["likelihood_calls"]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{duration:3} s at {sample_rate} Hz: {seconds:6.1f} CPU-s in all, "
        f"{per_call:5.1f} us per likelihood, {megabytes:4.0f} MB"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*map(int, sys.argv[1:]))
    else:
        for size in SIZES:
            subprocess.run([sys.executable, __file__, *map(str, size)], check=True)
