"""The course of a nested fit: a pilot, runs at each count, then more until they are precise."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samplers import rounds
from samplers.checkpoint import load_checkpoint, save_checkpoint
from samplers.engine import Progress, run_identity
from samplers.nested import plan
from samplers.nested.bridge import Points
from samplers.nested.counts import Scope, counted_kinds
from samplers.nested.integral import Record
from samplers.nested.pilot import Pilot, run_pilot
from samplers.nested.proposals import Proposals
from samplers.nested.run import Run, Stages
from samplers.nested.verdict import Verdict, from_pilot, judge
from samplers.parallel import Workers
from samplers.result import Result, gather_components
from samplers.settings import Settings
from samplers.target import Target

_SLICE_SECONDS = 0.5
_CHECKPOINT_SECONDS = 10.0
_EFFORTS = (1.0, 3.0, 9.0)
_DRAW_STREAM = 3


class NestedState(NamedTuple):
    """All that a fit needs to go on."""

    pilot: Pilot
    runs: list[Run]
    complete_runs: int = 0  # the first so many runs make a posterior
    attempt: int = 0
    is_finished: bool = False
    discarded_calls: int = 0
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0


_RECORDS = (*rounds.RECORDS, NestedState, Pilot, Points, Scope, Run, Record, Proposals)


def run_nested(
    target: Target,
    settings: Settings,
    *,
    checkpoint: Path | None = None,
    progress: Callable[[Progress], None] = lambda _: None,
) -> Result:
    """Sample `target`; one that is too large is refused before the checkpoint is first written."""
    with Workers(settings, releases_gil=target.releases_gil) as workers:
        return _Fit(target, settings, workers, checkpoint, progress).complete()


class _Fit:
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
        self.saved_at, self.note = -np.inf, ""
        if checkpoint and checkpoint.exists():
            self.state: NestedState = load_checkpoint(checkpoint, self.identity, _RECORDS)
        else:
            report(Progress("search", 0.0, ""))
            self.state = NestedState(run_pilot(target, settings, workers, self._out_of_time), [])
            if not self.state.pilot.is_complete:
                self.checkpoint = None
        self.stages = Stages(target, self.state.pilot)

    def complete(self) -> Result:
        try:
            while not (self.state.is_finished or self._out_of_time()):
                if all(run.is_finished for run in self.state.runs):
                    self.state = self._planned()
                else:
                    self._advance()
                if self.workers.wall_seconds > self.saved_at + _CHECKPOINT_SECONDS:
                    self._save()
        except KeyboardInterrupt as interrupt:
            if self.checkpoint is None:
                interrupt.result = self._result()  # type: ignore[attr-defined]
                interrupt.add_note("The unconverged draws so far are this exception's `result`.")
            raise
        finally:
            self._save()
        return self._result()

    def _out_of_time(self) -> bool:
        return self.workers.wall_seconds > (self.settings.max_time or np.inf)

    def _advance(self) -> None:
        runs = list(self.state.runs)
        waiting = [index for index, run in enumerate(runs) if not run.is_finished]
        chosen = waiting[: max(self.settings.chains, self.settings.workers or 0)]
        tasks = [(runs[index], _SLICE_SECONDS) for index in chosen]
        for index, run in zip(chosen, self.workers.map(self.stages.advance, tasks), strict=True):
            runs[index] = run
        self.state = self.state._replace(runs=runs)
        run, stage = runs[chosen[0]], "nested runs"
        if cell := run.scope.cell(self.target):
            names = (self.target.kinds[kind].name for kind in counted_kinds(self.target))
            stage += " at " + ", ".join(
                f"n_{name} = {n}" for name, n in zip(names, cell, strict=True)
            )
        self.report(Progress(stage, self.stages.fraction(run), self.note))

    def _planned(self) -> NestedState:
        """What follows once every run so far has finished."""
        target, settings, state = self.target, self.settings, self.state
        pilot, runs, effort, growth = state.pilot, state.runs, _EFFORTS[state.attempt], 1.0
        wanted = plan.cells_wanted(target, pilot, runs)
        if cells := plan.affordable(settings, wanted, runs):
            return state._replace(
                runs=plan.with_fixed_runs(target, settings, pilot, runs, cells, effort)
            )
        if runs:
            state = state._replace(complete_runs=len(runs))
            verdict = self._verdict(state)
            if verdict.evidence:
                self.note = f"ln Z {verdict.evidence.value:.2f} +- {verdict.evidence.error:.2f}"
            is_hopeless = (
                (verdict.is_truncated and runs[-1].scope.is_shared)
                or verdict.evidence is None
                or (verdict.disagrees and effort == _EFFORTS[-1])
                or sum(run.sweeps for run in runs) >= settings.max_sweeps * settings.chains
            )
            if verdict.diagnostics.converged or is_hopeless:
                return state._replace(is_finished=True)
            if verdict.disagrees:
                calls = state.discarded_calls + sum(run.likelihood_calls for run in runs)
                return state._replace(
                    runs=[], complete_runs=0, attempt=state.attempt + 1, discarded_calls=calls
                )
            growth = verdict.growth
        return state._replace(
            runs=plan.with_shared_runs(target, settings, pilot, runs, growth, effort)
        )

    def _verdict(self, state: NestedState) -> Verdict:
        if not state.complete_runs:
            return from_pilot(
                self.target, self.settings, state.pilot, "the nested runs have not ended"
            )
        rng = np.random.default_rng(
            np.random.SeedSequence(self.settings.seed, spawn_key=(_DRAW_STREAM,))
        )
        return judge(
            self.target, self.settings, state.pilot, state.runs[: state.complete_runs], rng
        )

    def _timed_state(self) -> NestedState:
        return self.state._replace(
            cpu_seconds=self.state.cpu_seconds + self.workers.cpu_seconds,
            wall_seconds=self.state.wall_seconds + self.workers.wall_seconds,
        )

    def _save(self) -> None:
        self.saved_at = self.workers.wall_seconds
        if self.checkpoint:
            save_checkpoint(self.checkpoint, self.identity, self._timed_state())

    def _result(self) -> Result:
        target, verdict, state = self.target, self._verdict(self.state), self._timed_state()
        traces = rounds.traces(target, verdict.draws)
        counts = np.stack([draws.counts[:, 0] for draws in verdict.draws])
        calls = state.pilot.likelihood_calls + sum(run.likelihood_calls for run in state.runs)
        return Result(
            method="nested",
            components={
                kind.name: gather_components(
                    target,
                    index,
                    counts[..., index],
                    np.concatenate([draws.components(0, index) for draws in verdict.draws]),
                )
                for index, kind in enumerate(target.kinds)
            },
            log_likelihood=traces["log_likelihood_total"],
            observables={name: traces[name] for name in target.observables},
            diagnostics=verdict.diagnostics,
            evidence=verdict.evidence,
            likelihood_calls=int(calls + state.discarded_calls),
            cpu_seconds=state.cpu_seconds,
            wall_seconds=state.wall_seconds,
        )
