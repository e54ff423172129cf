"""NumPy, PyTorch and JAX behind one small interface, so that each peer is written once. All work in float32."""

from functools import partial

import numpy as np


class Eager:
    """A library that runs a loop one operation at a time."""

    def compiled(self, trial):
        return lambda seed, steps: np.asarray(trial(self.random(seed), steps))

    def loop(self, step, state, random, steps):
        for t in range(steps):
            state = step(state, random, t)
        return state

    def solver(self, matrices):
        """Return a function that solves with these positive definite matrices."""
        return partial(self.xp.matmul, self.xp.linalg.inv(matrices))


class NumPy(Eager):
    name, xp = "NumPy", np

    def array(self, values):
        return np.asarray(values, np.float32)

    class random:
        def __init__(self, seed):
            rng = np.random.Generator(np.random.SFC64(seed))
            self.normal = partial(rng.standard_normal, dtype=np.float32)
            self.uniform = lambda shape, half: 2 * half * rng.random(shape, np.float32) - half
            self.integers = lambda shape, count: rng.integers(count, size=shape)

    def solve(self, matrices, columns):
        return np.linalg.solve(matrices, columns)


class PyTorch(Eager):
    name = "PyTorch"

    def __init__(self):
        import torch

        torch.set_num_threads(1)
        self.xp = torch

    def array(self, values):
        return self.xp.tensor(np.asarray(values, np.float32))

    class random:
        def __init__(self, seed):
            import torch

            rng = torch.Generator().manual_seed(seed)
            self.normal = partial(torch.randn, generator=rng)
            self.uniform = lambda shape, half: torch.empty(shape).uniform_(-half, half, generator=rng)
            self.integers = lambda shape, count: torch.randint(count, shape, generator=rng)

    def solver(self, matrices):
        factors = self.xp.linalg.cholesky_ex(matrices).L
        return lambda columns: self.xp.cholesky_solve(columns, factors)

    def solve(self, matrices, columns):
        return self.solver(matrices)(columns)


class Jax:
    name = "JAX"

    def __init__(self, generator):
        import jax

        self.jax, self.xp, self.generator = jax, jax.numpy, generator

    def array(self, values):
        return self.xp.asarray(values, np.float32)

    class random:
        def __init__(self, key):
            from jax import random

            self.key, keys = key, (random.fold_in(key, i) for i in range(9))
            self.normal = lambda shape: random.normal(next(keys), shape)
            self.uniform = lambda shape, half: random.uniform(next(keys), shape, minval=-half, maxval=half)
            self.integers = lambda shape, count: random.randint(next(keys), shape, 0, count)

    def compiled(self, trial):
        jitted = self.jax.jit(lambda key, steps: trial(self.random(key), steps))
        return lambda seed, steps: np.asarray(jitted(self.jax.random.key(seed, impl=self.generator), steps))

    def loop(self, step, state, random, steps):
        def body(t, state):
            return step(state, self.random(self.jax.random.fold_in(random.key, t)), t)

        return self.jax.lax.fori_loop(0, steps, body, state)

    def solver(self, matrices):
        factors = self.xp.linalg.cholesky(matrices)
        return partial(self.jax.scipy.linalg.cho_solve, (factors, True))
