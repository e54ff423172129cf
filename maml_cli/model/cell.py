"""A cell: one validated value for every setting."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from maml_cli.arrays import Ints
from maml_cli.inputs.sources import Source
from maml_cli.model.settings import GROUPS

# Part of every process id. Raise it with any change to the numbers that a trial gives, such as
# the order of the draws or the steps of a curve, so that old trials are not mixed with new ones.
STREAM_VERSION = 1
CURVE_POINTS = 30
FEATURES = "features"  # the spectrum's name where random features bring their own

# A setting at its value here is left out of the process id. A setting that a release adds goes
# here with the value that keeps the old behaviour, and old ids stay as they are.
_NEUTRAL = {
    "data": "gaussian",
    "learner": "maml",
    "inner_steps": 1,
    "meta_batch": 1,
    "task_pool": None,
    "iterate": "average",
}
_NOT_SIMULATED = ("trials", "bounds", "epsilon")
_FOURTH_MOMENTS = {"gaussian": 3.0, "uniform": 1.8, "rademacher": 1.0}


@dataclass(frozen=True)
class Vector:
    """The spectrum, the task covariance or the target: a family and its parameters."""

    name: str
    parameters: tuple[tuple[str, Any], ...] = ()
    source: Source | None = None

    def get(self, parameter: str, default: Any = None) -> Any:
        return dict(self.parameters).get(parameter, default)

    def identity(self) -> dict[str, Any]:
        """Return what decides the vector's values: for a file, its numbers and not its path."""
        identity = {"name": self.name, **dict(self.parameters)}
        if self.source:
            identity["path"] = self.source.digest
        return identity


@dataclass(frozen=True)
class Space:
    """The settings that decide the eigendirections: λ, ν and θ*."""

    spectrum: Vector
    task_cov: Vector
    target: Vector
    d: int
    features: tuple[int, int] | None  # input_dim and seed, for random features

    @property
    def vectors(self) -> dict[str, Vector]:
        return {group: getattr(self, group) for group in GROUPS}


@dataclass(frozen=True)
class Cell:
    """One value for every setting. conf/config.yaml says what each means."""

    spectrum: Vector
    task_cov: Vector
    target: Vector
    data: str
    input_dim: int
    learner: str
    inner_steps: int
    meta_batch: int
    task_pool: int | None
    iterate: str
    d: int
    T: int
    n1: int
    n2: int
    m: int
    alpha: float
    beta_tr: float
    beta_te: float
    sigma: float
    bounds: str
    epsilon: float | None
    trials: int
    seed: int

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], sources: Mapping[str, Source]) -> "Cell":
        """Build a cell from checked values under their dotted keys, and each file group's source."""
        values = {key: value for key, value in settings.items() if "." not in key}
        for group in GROUPS:
            prefix = group + "."
            parameters = [(k.removeprefix(prefix), v) for k, v in settings.items() if k.startswith(prefix)]
            values[group] = Vector(settings[group], tuple(sorted(parameters)), sources.get(group))
        return cls(**values)

    def settings(self) -> dict[str, Any]:
        """Return the values under their dotted keys."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        for group, vector in self.space.vectors.items():
            settings[group] = vector.name
            settings.update((f"{group}.{name}", value) for name, value in vector.parameters)
        return settings

    @cached_property
    def space(self) -> Space:
        features = (self.input_dim, self.seed) if self.data == "random_features" else None
        return Space(self.spectrum, self.task_cov, self.target, self.d, features)

    @cached_property
    def process(self) -> str:
        """A stable id of what is simulated. Its first letter keeps spreadsheets from reading a number."""
        identity: dict[str, Any] = {"streams": STREAM_VERSION}
        for field in fields(self):
            key, value = field.name, getattr(self, field.name)
            unused = key in _NOT_SIMULATED or (key == "input_dim" and not self.space.features)
            if not unused and (key, value) not in _NEUTRAL.items():
                identity[key] = value.identity() if isinstance(value, Vector) else value
        return "p" + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:19]

    @property
    def steps(self) -> Ints:
        """The steps of the learning curve: log-spaced, and ending at T."""
        return _curve_steps(self.T)

    @property
    def one_step(self) -> bool:
        """Whether the learner adapts by a single gradient step."""
        return self.learner != "imaml" and self.inner_steps == 1

    @property
    def fourth_moment(self) -> float:
        """κ of a whitened coordinate. Random features have none, and need none at β_te = 0."""
        return _FOURTH_MOMENTS.get(self.data, 3.0)

    @property
    def samples_test_tasks(self) -> bool:
        """Whether the risk of given weights, and the Bayes error, lack a closed form."""
        return self.beta_te != 0 and not (self.one_step and self.data in _FOURTH_MOMENTS)

    @property
    def measures(self) -> tuple[str, ...]:
        """What each trial records at each step of the curve."""
        return ("risk",) + ("bayes_error",) * self.samples_test_tasks + ("train_loss",) * bool(self.task_pool)


@lru_cache(maxsize=1024)
def _curve_steps(horizon: int) -> Ints:
    steps = [1]
    while steps[-1] < horizon:  # each takes an equal share of the ratio that is left, and at least 1
        ratio = (horizon / steps[-1]) ** (1 / (CURVE_POINTS - len(steps)))
        steps.append(max(steps[-1] + 1, round(steps[-1] * ratio)))
    return np.array(steps, dtype=np.int64)
