"""The learners and whole compiled trials, against the textbook on the same explicit data."""

import numpy as np
import pytest
from maml_cli.model.features import feature_weights
from maml_cli.model.hessian import hessian_ratio

from maml_cli.model.directions import basis_of, listed
from maml_cli.simulation import data, streams
from maml_cli.simulation.batches import BAYES_TASKS, TEST_TASKS
from maml_cli.simulation.learners import meta_gradient, new_learner
from maml_cli.simulation.vectors import padded
from tests.simulation import textbook
from tests.support import cell, run


def stored(vector):
    return np.pad(vector, (0, padded(len(vector)) - len(vector)))


@pytest.mark.parametrize(("name", "steps"), [("maml", 1), ("maml", 3), ("fomaml", 1), ("fomaml", 2), ("imaml", 1)])
def test_gradient_matches_matrices_and_finite_differences(name, steps):
    rng, d, beta, sigma = np.random.default_rng(1), 6, 0.3, 0.7
    lam, theta, weights = rng.uniform(0.1, 2, d), rng.standard_normal(d), rng.standard_normal(d)
    sets, explicit = [data.rows(d, n, "gaussian") for n in (5, 3)], []
    for one in sets:
        one.draw(rng)
        x = one.rows[:, :d] * np.sqrt(lam)
        explicit.append((x, x @ theta + sigma * one.rows[:, d]))
    u = stored(np.sqrt(lam) * (weights - theta))
    meta_gradient(new_learner(name, steps, d), *sets, u, stored(lam), beta, sigma)
    found = u[:d] / np.sqrt(lam)
    np.testing.assert_allclose(found, textbook.meta_gradient(name, steps, weights, *explicit, beta), rtol=1e-11)

    def objective(shift):
        if name == "fomaml":  # the adaptation counts as a constant offset
            return textbook.loss(textbook.adapted(name, steps, weights, *explicit[0], beta) + shift, *explicit[1])
        return textbook.loss(textbook.adapted(name, steps, weights + shift, *explicit[0], beta), *explicit[1])

    np.testing.assert_allclose(found, [(objective(h) - objective(-h)) / 2e-4 for h in 1e-4 * np.eye(d)], rtol=1e-7)


class Tasks:
    """Draws the tasks of a cell's trial 0 from their streams, with NumPy alone, in the eigenbasis."""

    def __init__(self, chosen):
        self.cell, self.space = chosen, listed(chosen.space)
        self.rng, self.streams = streams.new_streams(chosen.seed)

    def seek(self, purpose, index):
        with np.errstate(over="ignore"):
            streams.seek(self.streams, 0, purpose, index)

    def pick(self, index):
        self.seek(streams.PICKING, index)
        return int(self.rng.random() * self.cell.task_pool)

    def draw(self, purpose, index, *sizes):
        self.seek(purpose, index)
        noise = self.rng.standard_normal(self.cell.d)
        if self.cell.space.features and np.ptp(self.space.nu) == 0:  # drawn in feature coordinates
            noise = noise @ basis_of(self.cell.space).vectors
        theta = self.space.w + np.sqrt(self.space.nu) * noise
        sets = []
        for n in sizes:
            x, z = map(np.array, zip(*[(self.sample(), self.rng.standard_normal()) for _ in range(n)], strict=True))
            sets.append((x, x @ theta + self.cell.sigma * z))
        return theta, *sets

    def sample(self):
        c, rng = self.cell, self.rng
        if c.data == "random_features":
            features = np.maximum(feature_weights(c.d, *c.space.features) @ rng.standard_normal(c.input_dim), 0)
            return features / np.sqrt(c.d) @ basis_of(c.space).vectors
        if c.data == "rademacher":
            return np.sqrt(self.space.lam) * (2 * (int(rng.random() * 2**48) >> np.arange(c.d) & 1) - 1)
        unit = rng.standard_normal(c.d) if c.data == "gaussian" else np.sqrt(3) * (2 * rng.random(c.d) - 1)
        return np.sqrt(self.space.lam) * unit


def textbook_trial(c):
    """Return the columns of one trial at each step of the curve."""
    tasks, rule, path = Tasks(c), (c.learner, c.inner_steps), [np.zeros(c.d)]
    lam, target = tasks.space.lam, tasks.space.w
    for step in range(c.T):
        gradients = []
        for index in range(step * c.meta_batch, (step + 1) * c.meta_batch):
            _, outer, inner = tasks.draw(streams.TRAINING, tasks.pick(index) if c.task_pool else index, c.n2, c.n1)
            gradients.append(textbook.meta_gradient(*rule, path[-1], inner, outer, c.beta_tr))
        path.append(path[-1] - c.alpha * np.mean(gradients, axis=0))
    windows = {"average": lambda t: path[:t], "last": lambda t: [path[t]], "tail": lambda t: path[t // 2 : t]}
    iterates = [np.mean(windows[c.iterate](t), axis=0) for t in c.steps]

    def risk(weights):
        if not c.samples_test_tasks:
            return lam * hessian_ratio(lam, lam @ lam, c.m, c.beta_te, c.fourth_moment) @ (weights - target) ** 2 / 2
        inputs = [tasks.draw(streams.TESTING, j, c.m)[1][0] for j in range(TEST_TASKS)]
        errors = [textbook.adapted(*rule, weights - target, x, np.zeros(c.m), c.beta_te) for x in inputs]
        return np.mean(np.square(errors) @ lam) / 2

    columns = {"empirical_risk": list(map(risk, iterates))}
    if c.samples_test_tasks:
        tests = [tasks.draw(streams.BAYES, j, c.m) for j in range(BAYES_TASKS)]
        errors = [textbook.adapted(*rule, target, *given, c.beta_te) - theta for theta, given in tests]
        columns["bayes_error"] = (np.mean(np.square(errors) @ lam) + c.sigma**2) / 2
    if c.task_pool:
        pool = [tasks.draw(streams.TRAINING, j, c.n2, c.n1) for j in range(c.task_pool)]
        columns["train_loss"] = [
            np.mean([textbook.loss(textbook.adapted(*rule, at, *inner, c.beta_tr), *outer) for _, outer, inner in pool])
            for at in iterates
        ]
    return columns


@pytest.mark.parametrize(
    "overrides",
    [
        "task_pool=3",  # each visit, and the training loss, must meet the same data again
        "task_pool=4 meta_batch=3 iterate=tail learner=fomaml",
        "data=uniform inner_steps=3 iterate=last",
        "data=rademacher meta_batch=2",
        "learner=imaml beta_tr=3 beta_te=1.5 task_pool=5",
        "data=random_features input_dim=4 iterate=tail",
        "data=random_features input_dim=3 task_cov=polynomial task_pool=2 inner_steps=2",
    ],
)
def test_a_trial_matches_the_textbook(overrides):
    settings = f"d=9 n1=6 n2=5 m=7 T=13 alpha=0.1 sigma=0.6 beta_tr=-0.2 trials=1 seed=5 {overrides}"
    curves = run(settings).curves
    for name, expected in textbook_trial(cell(settings)).items():
        np.testing.assert_allclose(curves[name], expected, rtol=1e-11, err_msg=name)


def test_the_stream_state_is_numpys_own():
    rng, handle = streams.new_streams(3)
    with np.errstate(over="ignore"):
        streams.seek(handle, 1, streams.TRAINING, 2)
    np.testing.assert_array_equal(rng.bit_generator.state["state"]["state"], handle.state)
