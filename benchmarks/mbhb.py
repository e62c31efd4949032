"""The cost of one black-hole waveform, in A and E, at a given number of frequencies."""

import time
import timeit
from functools import partial

import numpy as np

from globalfit.lisa.mbhb import Merger, merger_waveform

MERGER = Merger(1e6, 4e5, 0.6, -0.3, 3e4, 1e7, 0.4, 2.0, 1.0, 0.5, 1.3)

if __name__ == "__main__":
    for size in (128, 512, 2048):
        waveform = partial(merger_waveform, MERGER, np.geomspace(1e-4, 2e-2, size))
        seconds = min(timeit.repeat(waveform, timer=time.process_time, number=50, repeat=3)) / 50
        print(f"{size:5} frequencies: {1e3 * seconds:.2f} ms")
