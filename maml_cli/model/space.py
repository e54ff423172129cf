"""The settings that decide the eigendirections."""

from dataclasses import dataclass, replace
from typing import Any

from maml_cli.inputs.sources import Source
from maml_cli.model.laws import Population

GROUPS = ("spectrum", "task_cov", "target")


@dataclass(frozen=True)
class Vector:
    """The spectrum, the task covariance or the target: a family and its parameters."""

    name: str
    parameters: tuple[tuple[str, Any], ...] = ()
    source: Source | None = None

    def get(self, parameter: str, default: Any = None) -> Any:
        return dict(self.parameters).get(parameter, default)

    def identity(self) -> dict[str, Any]:
        """Return what decides the vector's values: for a file, its numbers and not where they stood."""
        identity = {"name": self.name, **dict(self.parameters)}
        if self.source:
            identity["path"] = self.source.digest
            identity.pop("column", None)
        return identity


@dataclass(frozen=True)
class Space:
    """All that λ, ν and θ* depend on."""

    spectrum: Vector
    task_cov: Vector
    target: Vector
    d: int
    population: Population | None  # data that brings its own covariance

    @property
    def vectors(self) -> dict[str, Vector]:
        return {group: getattr(self, group) for group in GROUPS}

    def spectrum_alone(self) -> "Space":
        """Return a space that all with this spectrum have in common, as the key of work that needs only λ."""
        return replace(self, task_cov=Vector("zero"), target=Vector("polynomial", (("q", 0.0),)))
