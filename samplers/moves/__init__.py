"""The moves that work on any kind of component."""

from __future__ import annotations

from dataclasses import replace

from samplers.moves.joint import joint_jump, joint_step
from samplers.moves.jumps import birth_or_death, regroup, split_or_merge
from samplers.moves.steps import (
    amplitude_step,
    coordinate_step,
    differential_evolution,
    fisher_step,
    kernel_step,
    pair_step,
)
from samplers.target import Kind, Move

STANDARD_MOVES = {
    move.name: move
    for move in (
        Move("birth_or_death", birth_or_death, 1.0),
        Move("split_or_merge", split_or_merge, 0.2),
        Move("regroup", regroup, 0.5),
        Move("fisher_step", fisher_step, 0.4, 0.3, smallest_step=0.1),
        Move("pair_step", pair_step, 0.15, 0.25, smallest_step=0.1),
        Move("kernel_step", kernel_step, 0.8, 0.35, smallest_step=0.03),
        Move("differential_evolution", differential_evolution, 0.2, 0.25, smallest_step=0.03),
        Move("coordinate_step", coordinate_step, 0.2, 0.3),
        Move("amplitude_step", amplitude_step, 0.3),
    )
}

JOINT_MOVES = (
    Move("joint_jump", joint_jump, 0.85),
    Move("joint_step", joint_step, 0.15, 0.3, smallest_step=0.03),
)
"""Their rates are shares of the tries that warm-up gives over to whole states."""


def moves_for(kind: Kind) -> list[Move]:
    """The standard moves that can do something for `kind`, at its rates, and then its own."""
    if unknown := set(kind.rates) - set(STANDARD_MOVES):
        raise ValueError(f"{kind.name} has rates for unknown moves: {', '.join(sorted(unknown))}")
    has_shape, count_varies = kind.shape_dimension > 0, kind.fewest < kind.most
    applies = {
        "birth_or_death": has_shape and count_varies,
        "split_or_merge": has_shape and count_varies and kind.most > 1,
        "pair_step": kind.most > 1 and kind.information is not None,
        "amplitude_step": kind.amplitudes > 0,
    }
    standard = [
        move._replace(rate=kind.rates.get(name, move.rate))
        for name, move in STANDARD_MOVES.items()
        if applies.get(name, has_shape)
    ]
    return [move for move in (*standard, *kind.moves) if move.rate > 0 and kind.most > 0]


def with_effort(kind: Kind, factor: float) -> Kind:
    """`kind` with each of its moves tried `factor` times as often."""
    rates = {name: factor * kind.rates.get(name, m.rate) for name, m in STANDARD_MOVES.items()}
    own = [move._replace(rate=factor * move.rate) for move in kind.moves]
    return replace(kind, rates=rates, moves=own)
