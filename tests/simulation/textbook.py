"""Meta-learning as a textbook writes it: explicit matrices, in the data's own coordinates."""

import numpy as np


def loss(weights, x, y):
    return np.mean((x @ weights - y) ** 2) / 2


def gradient(weights, x, y):
    return x.T @ (x @ weights - y) / len(y)


def adapted(learner, steps, weights, x, y, beta):
    if learner == "imaml":
        return np.linalg.solve(np.eye(len(weights)) + beta * x.T @ x / len(y), weights + beta * x.T @ y / len(y))
    for _ in range(steps):
        weights = weights - beta * gradient(weights, x, y)
    return weights


def meta_gradient(learner, steps, weights, inner, outer, beta):
    outer_gradient = gradient(adapted(learner, steps, weights, *inner, beta), *outer)
    identity, hessian = np.eye(len(weights)), inner[0].T @ inner[0] / len(inner[1])
    if learner == "imaml":
        return np.linalg.solve(identity + beta * hessian, outer_gradient)
    return np.linalg.matrix_power(identity - beta * hessian, steps * (learner == "maml")) @ outer_gradient
