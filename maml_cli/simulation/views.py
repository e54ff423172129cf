"""A view gives a batch's standard random numbers one spectrum, task covariance, adaptation rate and noise level.

Vectors are held as √λ times their coordinates in the eigenbasis of Σ, so that no sample is ever scaled. Data that
brings its own Σ stays in its own coordinates, where λ counts as 1, since rotating each sample would cost d².
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints, zeros
from maml_cli.compiling import inlined
from maml_cli.model.cell import Cell
from maml_cli.model.directions import listed
from maml_cli.model.own_covariance import eigenvectors, task_spread
from maml_cli.model.space import Space
from maml_cli.simulation.vectors import add_rows, assign, clear, ints, padded

_UNMIXED = -1
_FAINT = 1e-150  # an eigenvalue below this share of the largest reaches no digit of an adaptation


class Spaces(NamedTuple):
    """One row for each distinct spectrum, task covariance and target. θ − θ* is (spread · a task's offset) @ mixer."""

    lam: Floats
    root: Floats  # √λ
    spread: Floats
    start: Floats  # ω₀ − θ*
    mixer: Ints  # its place in `mixers`, or _UNMIXED
    mixers: Floats | None
    shift: Floats  # θ − θ* of the current task and space
    work: Floats


class ViewKey(NamedTuple):
    """All that a view is. Runs with equal keys share whatever is computed from it."""

    space: int
    beta: float
    sigma: float


class Views(NamedTuple):
    """ViewKeys as arrays."""

    spaces: Spaces
    space: Ints
    beta: Floats
    sigma: Floats


class View(NamedTuple):
    """What a learner and an adaptation are told."""

    number: int
    space: int
    new_space: bool  # false if the last view of this task had the same space, so that work can be reused
    lam: Floats
    root: Floats
    beta: float
    sigma: float


@inlined
def view_of(views: Views, number: int, last_space: int) -> View:
    """Return one view. `last_space` is that of the current task's last view, or −1."""
    space = views.space[number]
    lam, root = views.spaces.lam[space], views.spaces.root[space]
    return View(number, space, space != last_space, lam, root, views.beta[number], views.sigma[number])


@inlined
def centre(u: Floats, error: Floats, offset: Floats | None, spaces: Spaces, view: View) -> None:
    """Set u to ω − θ, from the error ω − θ* and a task's offset. Without one, θ is θ*."""
    if offset is None:
        assign(u, 1.0, error)
    else:
        shift = spaces.shift
        if view.new_space:
            spread = spaces.spread[view.space]
            for i in range(len(u)):
                shift[i] = spread[i] * offset[i]
            _mix(shift, spaces.mixers, spaces.mixer[view.space], spaces.work)
        for i in range(len(u)):
            u[i] = error[i] - shift[i]


@inlined
def _mix(shift: Floats, mixers: Floats | None, mixer: int, work: Floats) -> None:
    if mixers is not None:  # noqa: SIM102 (numba drops this branch only if the test stands alone)
        if mixer != _UNMIXED:
            assign(work, 1.0, shift)
            clear(shift)
            add_rows(shift, work, mixers[mixer])


def new_views(spaces: Spaces, keys: Sequence[ViewKey]) -> Views:
    space, beta, sigma = zip(*keys, strict=True)
    return Views(spaces, ints(space), np.array(beta, dtype=float), np.array(sigma, dtype=float))


def new_spaces(cell: Cell, spaces: Sequence[Space], explicit: bool) -> Spaces:
    """Lay out the spaces of the batch that `cell` is in. Code for mixing is left out unless rows are `explicit`."""
    d, width = cell.d, padded(cell.d)
    lam, roots, spread, start = (zeros(len(spaces), width) for _ in range(4))
    matrices: dict[object, Floats] = {}
    mixer = np.full(len(spaces), _UNMIXED)
    for row, space in enumerate(spaces):
        directions = listed(space)
        if not space.population:
            # The shortest fit may lean on any direction, however faint. SGD can't reach them.
            reached = directions.lam if cell.method.direct else directions.lam * directions.significant
            lam[row, :d] = np.maximum(reached, _FAINT * reached[0] * cell.method.direct)
            spread[row, :d], start[row, :d] = np.sqrt(reached * directions.nu), -np.sqrt(reached) * directions.w
            continue
        lam[row, :d], start[row, :d] = 1.0, -directions.w @ eigenvectors(space)
        spread[row, :d], matrix = task_spread(space)
        if matrix is not None:
            matrices[space.task_cov.source] = matrix
            mixer[row] = list(matrices).index(space.task_cov.source)
    mixers = zeros(len(matrices), d, width)
    for stored, matrix in zip(mixers, matrices.values(), strict=True):
        stored[:, :d] = matrix
    np.sqrt(lam, out=roots)
    return Spaces(lam, roots, spread, start, mixer, mixers if explicit else None, zeros(width), zeros(width))
