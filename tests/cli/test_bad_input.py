"""Bad input gives one message that names the cause, exit status 2, and no output."""

import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from globalfit.cli import execute
from globalfit.lisa.data import LisaData, write_data

FIT = "lisa fit good.h5 -o out"
BAND = "--fmin 4.00e-3 --fmax 4.01e-3"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = LisaData(119_700, 3e7, 1, 1e-17 * np.exp(1j * np.arange(2000.0).reshape(2, -1)))
    write_data("good.h5", good)
    write_data("hertz.h5", replace(good, channels=good.channels * 2.8e14))
    good.channels[1, 5] = np.nan
    write_data("nan.h5", good)
    (tmp_path / "asd.csv").write_text("frequency,psd\n1e-4,1e-21\n1e-1,1e-21\n")
    (tmp_path / "typo.toml").write_text("[model]\nsnr_peek = 5\n")
    (tmp_path / "range.toml").write_text("[model]\nsnr_peak = -5\n")
    return tmp_path


@pytest.mark.parametrize(
    "command, cause",
    [
        ("lisa fit absent.h5 -o out", "absent.h5 does not exist"),
        ("lisa fit . -o out", "not a file"),
        ("lisa fit asd.csv -o out", "not an HDF5 file"),
        ("lisa fit nan.h5 -o out", "E holds NaN"),
        (f"lisa fit hertz.h5 -o out {BAND}", "too large for fractional frequency"),
        (f"{FIT} --fmin 5e-3 --fmax 5.01e-3", "outside the data"),
        (f"{FIT} --fmin 4 --fmax 4.01", "outside the data"),
        (f"{FIT} --fmin 4.01e-3 --fmax 4e-3", "fmin must be below fmax"),
        (f"{FIT} --fmin nan", "--fmin.*not a positive number"),
        (f"{FIT} --frobnicate", "No such option.*--frobnicate"),
        (f"{FIT} --workers 0", "--workers"),
        (f"{FIT} --seed -1", "--seed"),
        (f"{FIT} --max-time 0", "--max-time"),
        (f"{FIT} --sampler gibbs", "--sampler"),
        (f"{FIT} {BAND} --noise asd.csv", "amplitude spectrum"),
        (f"{FIT} {BAND} --config typo.toml", "unknown setting model.snr_peek"),
        (f"{FIT} {BAND} --config range.toml", "snr_peak must be between"),
        (f"{FIT} {BAND} --config absent.toml", "absent.toml does not exist"),
        (f"lisa fit good.h5 {BAND}", "Missing option.*--output"),
        (f"lisa fit good.h5 {BAND} -o asd.csv", "is a file"),
        (f"lisa fit good.h5 {BAND} -o asd.csv/out", "cannot write to"),
        (f"lisa fit good.h5 {BAND} -o .", "not empty"),
        ("lisa simulate -o out/d.h5 --catalog asd.csv", "no header.*Amplitude"),
        ("lisa simulate -o out/d.h5 --catalog good.h5", "no galactic binaries"),
        ("lisa simulate -o good.h5 --catalog good.h5", "would overwrite"),
        ("lisa simulate -o asd.csv/d.h5 --fmin 4e-3 --fmax 4.1e-3", "cannot write to"),
        ("lisa simulate -o out/d.h5 --years 1e6", "years must be"),
        ("lisa simulate -o out/d.h5 --no-noise", "nothing to simulate"),
        ("lisa compare out asd.csv", "out is not the folder of a run"),
        ("burst absent.hdf5 --gps 1126259462 -o out", "absent.hdf5 does not exist"),
        ("burst good.h5 --gps 1126259462 -o out", "good.h5 is n.* GWOSC strain"),
        ("report .", "no summary.json"),
        ("frobnicate", "No such command"),
    ],
)
def test_one_message_and_nothing_written(files, capsys, command, cause):
    before = {path: path.read_bytes() for path in files.iterdir()}
    assert execute(shlex.split(command)) == 2
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.count("\n") == 1
    assert re.search(cause, printed.err), printed.err
    assert {path: path.read_bytes() for path in files.iterdir()} == before


@pytest.mark.parametrize(
    "command, cause",
    [
        ("lisa fit {} -o out", "no LISA data layout"),
        ("burst {} --gps 1126259999 -o out", "outside the H1 data"),
    ],
)
def test_real_strain_used_wrongly(files, shared, capsys, command, cause):
    strain = shlex.quote(str(shared / "data/H-H1_LOSC_4_V2-1126259446-32.hdf5"))
    test_one_message_and_nothing_written(files, capsys, command.format(strain), cause)


@pytest.mark.parametrize("arguments", ["--help", "lisa fit --help", "burst --help"])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "globalfit", *arguments.split()]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert finished.stdout.startswith("Usage: globalfit")
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "click" in imported and not imported & {"numpy", "numba", "h5py", "matplotlib"}
