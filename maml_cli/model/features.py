"""ReLU random features, x = relu(F z)/√d with z ~ N(0, I)."""

from functools import lru_cache

import numpy as np

from maml_cli.arrays import Floats


@lru_cache(maxsize=4)
def feature_weights(d: int, input_dim: int, seed: int) -> Floats:
    """Return F, whose d rows are N(0, I/input_dim). All trials of a seed share it."""
    return np.random.default_rng([seed, input_dim]).standard_normal((d, input_dim)) / np.sqrt(input_dim)


def second_moment(weights: Floats) -> Floats:
    """Return E[x xᵀ]: ‖F_i‖‖F_j‖ (sin φ + (π − φ) cos φ)/(2πd), with φ the angle between two rows."""
    lengths = np.linalg.norm(weights, axis=1)
    unit = weights / lengths[:, None]
    cosine = np.clip(unit @ unit.T, -1, 1)
    angle = np.arccos(cosine)
    kernel = np.sin(angle) + (np.pi - angle) * cosine
    return np.outer(lengths, lengths) * kernel / (2 * np.pi * len(weights))
