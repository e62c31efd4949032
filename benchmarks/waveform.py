"""Waveform plus likelihood per CPU-second, beside jaxgb's batched call at equal template length.

    python benchmarks/waveform.py --jaxgb PYTHON

PYTHON is an interpreter (3.12 or later) that has jaxgb. Both sides run on one core, in double
precision, on a year of A and E, and take turns; each figure is the best of several turns.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from globalfit.lisa import kind
from globalfit.lisa.data import LisaData
from globalfit.lisa.model import BandTarget
from globalfit.lisa.options import BinaryOptions
from globalfit.lisa.response import make_detector
from globalfit.lisa.survey import Window, design_spectrum
from samplers.chain import new_replica
from samplers.compiled import entry_point
from samplers.replica import Replica
from samplers.structs import Matrix

DURATION, FREQUENCY, BINS = 31_457_280.0, 2e-3, 2048
SIZES = (32, 64, 128, 256, 512, 1024)
TURNS = 5
_evaluate = kind.evaluate.compiled


@entry_point
def likelihoods(
    workspace: kind.BinaryWorkspace, replica: Replica, binaries: Matrix, rng: np.random.Generator
) -> None:
    """The hook that the sampler calls, on a binary that is new each time."""
    replica.added[0], replica.added_count = 0, 1
    for binary in binaries:
        for parameter in range(binary.size):
            replica.values[0, parameter] = binary[parameter]
        _evaluate(workspace, replica, rng)


def our_rate(size: int) -> float:
    rng = np.random.default_rng(0)
    first_bin = round(FREQUENCY * DURATION) - BINS // 2
    data = LisaData(first_bin, DURATION, 1, 1e-18 * rng.normal(size=(2, BINS, 2)) @ [1, 1j])
    middle = first_bin + BINS / 2
    window = Window(data, design_spectrum(data), middle - 300, middle + 300)
    target = BandTarget(window, FREQUENCY, FREQUENCY, BinaryOptions(), fixed_noise=True)
    # Ask for more accuracy than the longest core can give, and for no tail.
    prior = target.prior
    prior.detector = make_detector(DURATION, 1, size)
    prior.core_mismatch[:], prior.neglected_power[:] = 1e-30, 1e30
    replica = new_replica(target)
    workspace, binaries = replica.workspaces[-1], rng.random((3_000_000 // size, 8))
    likelihoods(workspace, replica, binaries[:10], rng)
    assert workspace.stop - workspace.start == size
    started = time.process_time()
    likelihoods(workspace, replica, binaries, rng)
    return len(binaries) / (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jaxgb", metavar="PYTHON", required=True)
    python = parser.parse_args().jaxgb
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    command = [python, Path(__file__).with_name("waveform_jaxgb.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        print("samples  globalfit (us)  jaxgb (us)  ratio")
        for size in SIZES:
            ours = theirs = 0.0
            for _ in range(TURNS):
                print(size, file=peer.stdin, flush=True)
                if not (answer := peer.stdout.readline()):
                    sys.exit(f"{python} could not run jaxgb")
                ours, theirs = max(ours, our_rate(size)), max(theirs, float(answer))
            print(f"{size:7}  {1e6 / ours:14.2f}  {1e6 / theirs:10.1f}  {ours / theirs:5.1f}")


if __name__ == "__main__":
    main()
