"""The learners of model/learners.py, each written once over an adaptation and the data's products.

`meta_gradient(learner, adaptation, task, u, view)` replaces u = √λ (ω − θ) by √λ times the task's meta-gradient.
"""

from typing import NamedTuple, Protocol

from maml_cli.arrays import Floats
from maml_cli.compiling import method
from maml_cli.model.cell import Cell
from maml_cli.simulation.adaptations import Adaptation, adapt, displace
from maml_cli.simulation.data import product
from maml_cli.simulation.tasks import Task
from maml_cli.simulation.vectors import assign
from maml_cli.simulation.views import View

meta_gradient = method("meta_gradient")


class Learner(Protocol):
    def meta_gradient(self, adaptation: Adaptation, task: Task, u: Floats, view: View) -> None: ...


class SecondOrder(NamedTuple):
    """P ∇ℓ(φ; outer), the gradient of the loss after adaptation."""

    def meta_gradient(self, adaptation: Adaptation, task: Task, u: Floats, view: View) -> None:
        adapt(adaptation, task, u, view, view.sigma)
        product(task.outer, u, -view.sigma, 0.0, 1.0, view.lam)
        adapt(adaptation, task, u, view, 0.0)


class FirstOrder(NamedTuple):
    """∇ℓ(φ; outer)."""

    def meta_gradient(self, adaptation: Adaptation, task: Task, u: Floats, view: View) -> None:
        adapt(adaptation, task, u, view, view.sigma)
        product(task.outer, u, -view.sigma, 0.0, 1.0, view.lam)


class Reptile(NamedTuple):
    """ω − φ."""

    def meta_gradient(self, adaptation: Adaptation, task: Task, u: Floats, view: View) -> None:
        displace(adaptation, task, u, view, view.sigma)
        assign(u, -1.0, u)


# The model says how each adapts, and whether it splits a task's samples.
SIMULATED: dict[str, Learner] = {
    "maml": SecondOrder(),
    "fomaml": FirstOrder(),
    "imaml": SecondOrder(),
    "reptile": Reptile(),
    "nosplit": SecondOrder(),
}


def learner_of(cell: Cell) -> Learner:
    if cell.learner not in SIMULATED:
        raise LookupError(f"learner={cell.learner} has no simulation. Add it to SIMULATED in simulation/learners.py.")
    return SIMULATED[cell.learner]
