"""The learners, each written once over the data's products.

They work in place on u = √λ (ω − θ), in which adaptation is affine: u ← P u + a term in the label
noise. A rule's `adapt` applies that map, and with σ = 0 it applies P alone.
"""

import math
from typing import NamedTuple

from maml_cli.arrays import Floats
from maml_cli.compiling import inlined, method
from maml_cli.simulation.data import Data, product, restart
from maml_cli.simulation.vectors import add, assign, clear, dot, padded, zeros

adapt = method("adapt")


class GradientSteps(NamedTuple):
    """MAML: `steps` gradient steps of size β on the same data, so P = (I − βS)^steps."""

    steps: int
    second_order: bool

    def adapt(self, data: Data, u: Floats, lam: Floats, beta: float, sigma: float) -> None:
        for _ in range(self.steps):
            product(data, u, -sigma, 1.0, -beta, lam)


class Proximal(NamedTuple):
    """iMAML: φ = argmin ℓ(φ) + ‖φ − ω‖²/(2β), so P = (I + βS)⁻¹."""

    work: Floats
    second_order: bool = True

    def adapt(self, data: Data, u: Floats, lam: Floats, beta: float, sigma: float) -> None:
        # Conjugate gradients on (I + βS)(φ − ω) = −β∇ℓ(ω), to rounding.
        root, residual, search, image, move = self.work[0], self.work[1], self.work[2], self.work[3], self.work[4]
        for i in range(len(u)):
            root[i] = math.sqrt(lam[i])
        assign(residual, 1.0, u)
        product(data, residual, -sigma, 0.0, -beta, root)
        assign(search, 1.0, residual)
        clear(move)
        square = dot(residual, residual)
        enough = 1e-28 * square
        while square > enough and square > 1e-300:
            for i in range(len(u)):
                image[i] = root[i] * search[i]
            product(data, image, 0.0, 0.0, beta, root)
            add(image, 1.0, search)
            length = square / dot(search, image)
            if not length > 0.0:  # an overflow
                square = math.nan
                break
            add(move, length, search)
            add(residual, -length, image)
            previous, square = square, dot(residual, residual)
            for i in range(len(u)):
                search[i] = residual[i] + square / previous * search[i]
        overflow = 0.0 * square
        for i in range(len(u)):
            u[i] += root[i] * move[i] + overflow


Learner = GradientSteps | Proximal


def new_learner(name: str, inner_steps: int, d: int) -> Learner:
    if name == "imaml":
        return Proximal(zeros(5, padded(d)))
    return GradientSteps(inner_steps, second_order=name == "maml")


@inlined
def meta_gradient(
    learner: Learner, inner: Data, outer: Data, u: Floats, lam: Floats, beta: float, sigma: float
) -> None:
    """Replace u = √λ (ω − θ) by √λ times the task's meta-gradient.

    With r the outer gradient at the adapted weights, that is P r, or r alone for a first-order learner.
    """
    restart(inner)
    restart(outer)
    adapt(learner, inner, u, lam, beta, sigma)
    product(outer, u, -sigma, 0.0, 1.0, lam)
    if learner.second_order:
        adapt(learner, inner, u, lam, beta, 0.0)
