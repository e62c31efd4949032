import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import samplers
from samplers import RunError, Settings, engine
from samplers.engine import run
from tests.samplers.bumps import Bumps

SETTINGS = {"seed": 3, "effective_samples": 1500}


@pytest.fixture(scope="module")
def unbroken():
    return run(Bumps(), Settings(workers=1, **SETTINGS))


def assert_same(result, expected):
    np.testing.assert_array_equal(result.log_likelihood, expected.log_likelihood)
    np.testing.assert_array_equal(result.kind("bumps").values, expected.kind("bumps").values)
    assert result.evidence == expected.evidence
    assert result.likelihood_calls == expected.likelihood_calls


def test_count_posterior_and_evidence_match_plain_monte_carlo(unbroken):
    log_evidence, probabilities = Bumps().brute_force()
    assert unbroken.converged
    assert unbroken.log_evidence == pytest.approx(log_evidence, abs=4 * unbroken.log_evidence_error)
    assert unbroken.evidence.thermodynamic == pytest.approx(log_evidence, abs=0.3)
    found = [unbroken.count_probabilities("bumps").get(count, 0) for count in range(5)]
    errors = np.sqrt(probabilities * (1 - probabilities) / unbroken.ess["n_bumps"]) + 0.002
    assert np.all(np.abs(found - probabilities) < 4 * errors)


def test_the_ladder_refuses_swaps_evenly(unbroken):
    assert np.ptp(unbroken.tempering.swap_rejection) < 0.25
    assert unbroken.round_trips > 50


def test_workers_and_slices_of_time_change_nothing(unbroken, monkeypatch):
    monkeypatch.setattr(engine, "_SLICE_SECONDS", 0.002)
    assert_same(run(Bumps(), Settings(workers=3, **SETTINGS)), unbroken)


def test_a_dask_cluster_changes_nothing(unbroken):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        settings = Settings(scheduler=cluster.scheduler_address, **SETTINGS)
        assert_same(run(Bumps(), settings), unbroken)


def test_ctrl_c_at_any_point_resumes_to_the_same_result(unbroken, tmp_path):
    interruptions = 0
    while True:
        reports = itertools.count()

        def interrupt(progress, reports=reports):
            if next(reports) == 2:
                raise KeyboardInterrupt

        try:
            result = run(
                Bumps(), Settings(**SETTINGS), checkpoint=tmp_path / "c", progress=interrupt
            )
            break
        except KeyboardInterrupt:
            interruptions += 1
    assert interruptions >= 3
    assert_same(result, unbroken)


def test_ctrl_c_without_a_checkpoint_hands_over_the_draws():
    def interrupt(progress):
        if progress.stage == "sampling" and progress.fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        run(Bumps(), Settings(effective_samples=5000), progress=interrupt)
    assert not caught.value.result.converged and caught.value.result.log_likelihood.size > 500


def test_a_killed_run_resumes_to_the_same_result(unbroken, tmp_path):
    path = tmp_path / "checkpoint"
    script = f"""
import time
from samplers import Settings, engine
from tests.samplers.bumps import Bumps
engine._CHECKPOINT_SECONDS, engine._SLICE_SECONDS = 0, 0.001
pause = lambda _: time.sleep(0.01)
engine.run(Bumps(), Settings(**{SETTINGS}), checkpoint={str(path)!r}, progress=pause)
"""
    process = subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    while not path.exists() and process.poll() is None:
        time.sleep(0.05)
    time.sleep(0.4)
    os.kill(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    assert_same(run(Bumps(), Settings(**SETTINGS), checkpoint=path), unbroken)


def test_out_of_time_is_unconverged_and_says_why():
    result = run(Bumps(), Settings(max_time=0.3, effective_samples=1e7))
    assert not result.converged
    assert any("effective samples" in reason or "warm-up" in reason for reason in result.shortfalls)


def test_foreign_and_damaged_checkpoints_are_refused_untouched(tmp_path):
    path = tmp_path / "checkpoint"
    run(Bumps(), Settings(max_sweeps=40), checkpoint=path)
    stored = path.read_bytes()
    with pytest.raises(RunError, match="its seed"):
        run(Bumps(), Settings(seed=1), checkpoint=path)
    with pytest.raises(RunError, match="its model"):
        run(Bumps(count_prior=(1, 1)), Settings(), checkpoint=path)
    assert path.read_bytes() == stored
    for damaged in (stored[: len(stored) // 2], b"", b"text"):
        path.write_bytes(damaged)
        with pytest.raises(RunError, match="damaged"):
            run(Bumps(), Settings(), checkpoint=path)
        assert path.read_bytes() == damaged


def test_a_saved_result_loads_whole(unbroken, tmp_path):
    unbroken.save(tmp_path / "fit.nc")
    loaded = samplers.load(tmp_path / "fit.nc")
    assert_same(loaded, unbroken)
    assert (loaded.diagnostics, loaded.acceptance) == (unbroken.diagnostics, unbroken.acceptance)
    np.testing.assert_array_equal(loaded.kind("bumps").counts, unbroken.kind("bumps").counts)
    np.testing.assert_array_equal(loaded.tempering.draws.counts, unbroken.tempering.draws.counts)


def test_newer_and_foreign_result_files_are_refused(unbroken, tmp_path, monkeypatch):
    from samplers import result_file

    (tmp_path / "text.nc").write_text("not a result")
    with pytest.raises(RunError, match="not a saved result"):
        samplers.load(tmp_path / "text.nc")
    with monkeypatch.context() as patch:
        patch.setattr(result_file, "FORMAT_VERSION", 99)
        unbroken.save(tmp_path / "new.nc")
    with pytest.raises(RunError, match="newer version"):
        samplers.load(tmp_path / "new.nc")


def test_samplers_imports_no_physics():
    sources = Path(samplers.__file__).parent.rglob("*.py")
    lines = [line.strip() for source in sources for line in source.read_text().splitlines()]
    assert not [line for line in lines if line.startswith(("import globalfit", "from globalfit"))]
