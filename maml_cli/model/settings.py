"""Every setting, declared once. Its default and its line in --help are in conf/."""

import re
from dataclasses import dataclass, fields, replace

from maml_cli.model.declaration import LARGEST, Setting, Stage, declare
from maml_cli.model.laws import LAWS
from maml_cli.model.learners import ADAPTATIONS, LEARNERS
from maml_cli.model.optimisers import ITERATES, SCHEDULES, SOLVERS
from maml_cli.model.space import GROUPS as GROUPS
from maml_cli.model.space import Vector

DRAWS, TRAINING, TESTING, REPORT = Stage


def _choice(names: dict) -> Setting:
    return Setting("choice", choices=tuple(names))


_COUNT = Setting("int", 1, 1e18)
_EXPONENT = Setting("float", 0, 100)
_SIZE = Setting("float")
_RATE = Setting("float", -LARGEST)
_POSITIVE = Setting("float", 1 / LARGEST)
_TEXT = Setting("text")
_ADAPTATION = Setting("text", choices=tuple(ADAPTATIONS), variables=("s", "beta"), optional=True)
_OWN_NUMBERS = {
    "path": _TEXT,
    "column": Setting("text", optional=True, neutral=None),
    "expr": Setting("text", variables=("k", "d")),
}


@dataclass(frozen=True)
class Settings:
    """One value for every setting, in the order of the tables' columns.

    Process ids, the keys by which cells share work, labels, the theory's coverage and the filling-in
    of old run folders are all derived from these declarations.
    """

    label: str | None = declare(
        Setting("text", optional=True), REPORT, neutral=None, meaning="case", phrase="{}", if_none="other cells"
    )
    spectrum: Vector = declare(
        _TEXT,
        TRAINING,
        {
            "p": replace(_EXPONENT, symbol="p", meaning="power of the logarithm"),
            "q": replace(_EXPONENT, symbol="q", meaning="decay exponent"),
            "rate": replace(_EXPONENT, meaning="decay rate"),
            "s": replace(_COUNT, symbol="s", meaning="spikes"),
            **_OWN_NUMBERS,
            "scale": replace(_POSITIVE, meaning="scale of the spectrum"),
        },
        meaning="spectrum",
        problem=True,
    )
    task_cov: Vector = declare(
        _TEXT,
        TRAINING,
        {
            "r": Setting("float", -30, 30, symbol="r", meaning="growth of task diversity"),
            "q": replace(_EXPONENT, symbol=r"q_\nu", meaning="decay of task diversity"),
            **_OWN_NUMBERS,
            "scale": replace(_SIZE, symbol=r"\nu", meaning="task diversity"),
        },
        meaning="task covariance",
        problem=True,
    )
    target: Vector = declare(
        _TEXT,
        TRAINING,
        {
            "q": replace(_EXPONENT, symbol=r"q_\theta", meaning="decay of the mean task"),
            **_OWN_NUMBERS,
            "scale": replace(_RATE, meaning="scale of the mean task"),
            "norm": Setting("float", optional=True, symbol=r"\|\theta^*\|", meaning="length of the mean task"),
        },
        meaning="mean task",
        problem=True,
    )
    data: str = declare(_choice(LAWS), DRAWS, neutral="gaussian", meaning="data", problem=True)
    data_path: str | None = declare(
        Setting("text", optional=True), DRAWS, neutral=None, meaning="rows", phrase="from {}", problem=True
    )
    input_dim: int = declare(
        Setting("int", 1, 1e4), DRAWS, meaning="inputs of the features", phrase="{} inputs", problem=True
    )
    learner: str = declare(_choice(LEARNERS), DRAWS, neutral="maml", meaning="learner")
    adaptation: str | None = declare(_ADAPTATION, DRAWS, neutral=None, meaning="adaptation", if_none="usual adaptation")
    test_adaptation: str | None = declare(
        _ADAPTATION, TESTING, neutral=None, meaning="test adaptation", if_none="tested as trained"
    )
    inner_steps: int = declare(
        Setting("int", 1, 1000), DRAWS, neutral=1, symbol="k", meaning="inner steps", phrase="{} step(s)"
    )
    meta_batch: int = declare(
        Setting("int", 1, 1e6), DRAWS, neutral=1, symbol="b", meaning="tasks per step", phrase="{} task(s) per step"
    )
    task_pool: int | None = declare(
        Setting("int", 1, 1e12, optional=True),
        DRAWS,
        neutral=None,
        symbol="N",
        meaning="tasks in the pool",
        phrase="pool of {}",
        if_none="fresh tasks",
    )
    solver: str = declare(_choice(SOLVERS), DRAWS, neutral="sgd", meaning="solver")
    iterate: str = declare(_choice(ITERATES), TESTING, neutral="average", meaning="iterate")
    schedule: str = declare(
        Setting("text", choices=tuple(SCHEDULES), variables=("t", "T")),
        TRAINING,
        neutral="constant",
        meaning="schedule",
    )
    momentum: float = declare(
        Setting("float", 0, 0.9999),
        TRAINING,
        neutral=0.0,
        symbol=r"\mu",
        meaning="momentum",
        phrase="momentum {}",
        tunable=True,
    )
    weight_decay: float = declare(
        _SIZE, TRAINING, neutral=0.0, symbol=r"\gamma", meaning="weight decay", phrase="weight decay {}", tunable=True
    )
    d: int = declare(_COUNT, DRAWS, symbol="d", meaning="dimension", problem=True)
    T: int = declare(Setting("int", 1, 1e12), TESTING, symbol="T", meaning="SGD steps")
    n1: int = declare(_COUNT, DRAWS, symbol="n_1", meaning="inner samples")
    # Beyond 1e12, g = n2 min(π/h) would magnify rounding error.
    n2: int = declare(Setting("int", 1, 1e12), DRAWS, symbol="n_2", meaning="outer samples")
    m: int = declare(_COUNT, TESTING, symbol="m", meaning="test samples")
    alpha: float = declare(_POSITIVE, TRAINING, symbol=r"\alpha", meaning="step size", tunable=True)
    beta_tr: float = declare(
        _RATE, TRAINING, symbol=r"\beta_\mathrm{tr}", meaning="training adaptation rate", tunable=True
    )
    beta_te: float = declare(_RATE, TESTING, symbol=r"\beta_\mathrm{te}", meaning="test adaptation rate", tunable=True)
    sigma: float = declare(_SIZE, TRAINING, symbol=r"\sigma", meaning="label noise", problem=True)
    bounds: str = declare(Setting("choice", choices=("tight", "paper")), REPORT, meaning="bounds")
    epsilon: float | None = declare(
        Setting("float", 1e-300, optional=True), REPORT, symbol=r"\epsilon", meaning="risk to reach"
    )
    moment_samples: int = declare(
        Setting("int", 512, 1e6), TESTING, neutral=2048, meaning="tasks sampled for moments", if_none="earlier release"
    )
    trials: int = declare(Setting("int", 0, 1e7), REPORT, meaning="trials")
    seed: int = declare(Setting("int", 0, 1e18), DRAWS, meaning="seed")


# By dotted key. A group's own key holds its family's name.
SETTINGS: dict[str, Setting] = {
    field.name + suffix: setting for field in fields(Settings) for suffix, setting in field.metadata.items()
}
if undeclared := [field.name for field in fields(Settings) if field.name not in SETTINGS]:
    raise TypeError(f"Give {undeclared[0]} its range and its stage, with declare().")

# An interpolation such as ${beta_tr}, which ties one setting to another in each cell.
TIE = re.compile(r"\$\{(" + "|".join(map(re.escape, SETTINGS)) + r")\}")

# These steer a run and never change a number.
STEERING = {
    "workers": Setting("int", 1, 1024, optional=True),
    "plot": Setting("bool"),
    "curves": Setting("bool"),
    "directions": Setting("bool"),
    "resume": Setting("text", optional=True),
    "dry_run": Setting("bool"),
}


def group_keys(group: str) -> list[str]:
    """Return the group's own key and those of all its families' parameters."""
    return [key for key in SETTINGS if key.partition(".")[0] == group]
