"""Reversible-jump MCMC on any `Target`, run until its independent chains agree."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from samplers import rounds
from samplers.chain import Runner
from samplers.checkpoint import load_checkpoint, save_checkpoint
from samplers.diagnostics import FEWEST_DRAWS, Diagnostics
from samplers.draws import Draws
from samplers.parallel import Workers
from samplers.result import Result, Tempering, gather_components
from samplers.rounds import RunState
from samplers.settings import Settings
from samplers.target import Target
from samplers.tuning import schedule

_SLICE_SECONDS = 1.5
_CHECKPOINT_SECONDS = 10.0


class Progress(NamedTuple):
    """`fraction` is of the present stage, as far as can be foreseen."""

    stage: str
    fraction: float
    message: str


def run(
    target: Target,
    settings: Settings | None = None,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Sample `target` by `settings.method`, resuming from the file `checkpoint` if it exists."""
    settings, report = settings or Settings(), progress or (lambda _: None)
    path = None if checkpoint is None else Path(checkpoint)
    if settings.method == "nested":
        from samplers.nested import run_nested

        return run_nested(target, settings, checkpoint=path, progress=report)
    with Workers(settings, releases_gil=target.releases_gil) as workers:
        return _Run(target, settings, workers, path, report).complete()


def run_identity(target: Target, settings: Settings) -> dict[str, Any]:
    """What a checkpoint must share with the run that resumes it."""
    options = dataclasses.asdict(settings)
    for name in ("workers", "scheduler", "max_time", "max_sweeps"):
        del options[name]
    kinds = [(k.name, list(k.parameters), list(map(float, k.count_prior))) for k in target.kinds]
    moves = [move.name for _, move in schedule(target.kinds)]
    return {**options, "model": [kinds, moves], "likelihood": target.fingerprint()}


class _Run:
    """Works through the rounds in slices of time, between which it can stop, save and report."""

    def __init__(
        self,
        target: Target,
        settings: Settings,
        workers: Workers,
        checkpoint: Path | None,
        report: Callable[[Progress], None],
    ) -> None:
        self.target, self.settings, self.workers = target, settings, workers
        self.checkpoint, self.report = checkpoint, report
        self.identity = run_identity(target, settings) if checkpoint else {}
        self.verdict: Diagnostics | None = None
        self.saved_at, self.sweeps_per_slice = -np.inf, 1.0
        if checkpoint and checkpoint.exists():
            self.state: RunState = load_checkpoint(checkpoint, self.identity, rounds.RECORDS)
        else:
            report(Progress("search", 0.0, ""))
            self.state = rounds.begin(target, settings, workers)
        self.runner = Runner(target, self.state.tuning)

    def complete(self) -> Result:
        try:
            while not (self.state.is_finished or self._must_stop()):
                if self.state.length < self.state.goal:
                    self._advance()
                else:
                    self._end_round()
                self._report()
                if self.workers.wall_seconds > self.saved_at + _CHECKPOINT_SECONDS:
                    self._save()
        except KeyboardInterrupt as interrupt:
            if self.checkpoint is None and self.state.length >= FEWEST_DRAWS:
                interrupt.result = _result(self.target, self.settings, self._timed_state())  # type: ignore[attr-defined]
                interrupt.add_note("The unconverged draws so far are this exception's `result`.")
            raise
        finally:
            self._save()
        return _result(self.target, self.settings, self._timed_state())

    def _must_stop(self) -> bool:
        out_of_time = self.workers.wall_seconds > (self.settings.max_time or np.inf)
        # The limit on sweeps waits for the end of a round, so that it gives a repeatable result.
        out_of_sweeps = (
            self.state.chains[0].sweeps >= self.settings.max_sweeps
            and self.state.length == self.state.goal
        )
        return out_of_sweeps or (out_of_time and self.state.length >= FEWEST_DRAWS)

    def _advance(self) -> None:
        state, started = self.state, self.workers.wall_seconds
        if self.runner.tuning is not state.tuning:
            self.runner = Runner(self.target, state.tuning, self.runner)
        draws = max(int(self.sweeps_per_slice / state.sweeps_per_draw), 1)
        draws = min(draws, state.goal - state.length)
        full_rungs = 1 if state.is_sampling else state.tuning.betas.size
        tasks = [(chain, draws, state.sweeps_per_draw, full_rungs) for chain in state.chains]
        self.state = state.advanced(self.workers.map(self.runner.advance, tasks))
        speed = draws * state.sweeps_per_draw / (self.workers.wall_seconds - started)
        self.sweeps_per_slice = speed * _SLICE_SECONDS

    def _end_round(self) -> None:
        self.verdict, _ = rounds.assess(self.target, self.settings, self.state)
        self.state = rounds.next_round(
            self.target, self.settings, self.state, self.verdict, self.workers
        )

    def _report(self) -> None:
        state, wanted = self.state, self.settings.effective_samples
        stage, fraction = "warm-up", state.length / state.goal
        notes = [] if state.is_sampling else [f"round {state.warm_up_round + 1}"]
        if self.verdict is not None:
            samples, r_hat = min(self.verdict.ess.values()), max(self.verdict.r_hat.values())
            notes.append(f"ESS {samples:.0f}/{wanted:.0f}, R-hat {r_hat:.3f}")
            if state.is_sampling:
                stage, fraction = "sampling", min(samples / wanted, 0.99)
        self.report(Progress(stage, 1.0 if state.is_finished else fraction, ", ".join(notes)))

    def _timed_state(self) -> RunState:
        return self.state._replace(
            cpu_seconds=self.state.cpu_seconds + self.workers.cpu_seconds,
            wall_seconds=self.state.wall_seconds + self.workers.wall_seconds,
        )

    def _save(self) -> None:
        self.saved_at = self.workers.wall_seconds
        if self.checkpoint:
            save_checkpoint(self.checkpoint, self.identity, self._timed_state())


def _result(target: Target, settings: Settings, state: RunState) -> Result:
    assert state.tally is not None
    verdict, evidence = rounds.assess(target, settings, state)
    if verdict.converged and state.length < state.goal:  # or the clock could change a result
        verdict = dataclasses.replace(verdict, shortfalls=("stopped before the end of a round",))
    traces, ladder = rounds.traces(target, state.draws), state.ladder_draws
    rates = state.tally.acceptances[0] / np.maximum(state.tally.attempts[0], 1)
    names = [f"{target.kinds[kind].name}.{move.name}" for kind, move in schedule(target.kinds)]
    return Result(
        method="rjmcmc",
        components={
            kind.name: gather_components(
                target, index, ladder.counts[:, :, 0, index], _cold_rows(state.draws, index)
            )
            for index, kind in enumerate(target.kinds)
        },
        log_likelihood=traces["log_likelihood_total"],
        observables={name: traces[name] for name in target.observables},
        diagnostics=verdict,
        evidence=evidence,
        tempering=Tempering(ladder, state.tally.swap_rejection, int(state.tally.round_trips)),
        acceptance=dict(zip(names, rates.tolist(), strict=True)),
        likelihood_calls=int(state.likelihood_calls),
        cpu_seconds=state.cpu_seconds,
        wall_seconds=state.wall_seconds,
    )


def _cold_rows(chains: list[Draws], kind: int) -> np.ndarray:
    return np.concatenate([draws.components(0, kind) for draws in chains])
