"""The scripts that a researcher might write instead: one-step MAML on explicit Gaussian data.

Each is tuned as far as its library allows. They work in √λ-scaled coordinates so that no sample is
ever scaled, treat the label noise as one more column, share each draw across the β grid, and take
the float type and the number of trials per batch as options for the benchmark to search.

A peer is built from a Problem, and returns a function from a seed to the risks, by trial and β.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Problem:
    lam: np.ndarray
    spread: np.ndarray  # √(λν)
    start: np.ndarray  # √λ (ω₀ − θ*)
    weight: np.ndarray  # h_te/(2λ)
    betas: np.ndarray
    alpha: float
    sigma: float
    n1: int
    n2: int
    T: int

    def arrays(self, dtype):
        """Return the vectors with one more coordinate, for the label noise."""
        lam, spread, start, weight = (np.append(v, 0) for v in (self.lam, self.spread, self.start, self.weight))
        noise = np.append(np.zeros_like(self.lam), -self.sigma)
        inner_rate, outer_rate = np.outer(self.betas, lam) / self.n1, self.alpha * lam / self.n2
        return [v.astype(dtype) for v in (inner_rate, outer_rate, spread, start, weight, noise)]


def _step(error, draws, n1, inner_rate, outer_rate, spread, noise):
    """One SGD step for any array library. `error` is by trial, β and coordinate."""
    inner, outer = draws[..., 1 : 1 + n1, :], draws[..., 1 + n1 :, :]
    u = error + (noise - spread * draws[..., :1, :])
    u = u - inner_rate * (u @ inner.mT @ inner)
    u = outer_rate * (u @ outer.mT @ outer)
    return error - u + inner_rate * (u @ inner.mT @ inner)


def numpy_peer(p, dtype, batch):
    inner_rate, outer_rate, spread, start, weight, noise = p.arrays(dtype)
    draws = np.empty((batch, 1 + p.n1 + p.n2, len(start)), dtype)

    def simulate(seed):
        rng = np.random.Generator(np.random.SFC64(seed))
        error = np.tile(start, (batch, len(p.betas), 1))
        total = np.zeros_like(error)
        for _ in range(p.T):
            total += error
            rng.standard_normal(out=draws, dtype=dtype)
            error = _step(error, draws, p.n1, inner_rate, outer_rate, spread, noise)
        return (total / p.T) ** 2 @ weight

    return simulate


def jax_peer(p, dtype, batch, generator):
    import jax
    import jax.numpy as jnp

    inner_rate, outer_rate, spread, start, weight, noise = p.arrays(dtype)

    def step(carry, key):
        error, total = carry
        draws = jax.random.normal(key, (1 + p.n1 + p.n2, len(start)), dtype)
        return (_step(error, draws, p.n1, inner_rate, outer_rate, spread, noise), total + error), None

    def trial(key):
        error = jnp.tile(start, (len(p.betas), 1))
        (_, total), _ = jax.lax.scan(step, (error, jnp.zeros_like(error)), jax.random.split(key, p.T))
        return (total / p.T) ** 2 @ weight

    trials = jax.jit(jax.vmap(trial))
    return lambda seed: np.asarray(trials(jax.random.split(jax.random.key(seed, impl=generator), batch)))


def torch_peer(p, dtype, batch, autograd):
    """With `autograd`, torch.func differentiates the meta-loss. Without, the gradient is written out."""
    import torch

    torch.set_num_threads(1)
    inner_rate, outer_rate, spread, start, weight, noise = map(torch.from_numpy, p.arrays(dtype))
    draws = torch.empty((batch, 1 + p.n1 + p.n2, len(start)), dtype=start.dtype)
    root = outer_rate.sqrt()

    def meta_loss(shift, error, task):
        inner, outer = task[1 : 1 + p.n1], task[1 + p.n1 :]
        u = error + root * shift + (noise - spread * task[0])
        return ((u - inner_rate * (u @ inner.T @ inner)) @ outer.T).square().sum() / 2

    gradient = torch.func.vmap(torch.func.grad(meta_loss))

    def simulate(seed):
        rng = torch.Generator().manual_seed(seed)
        error = start.repeat(batch, len(p.betas), 1)
        total, zero = torch.zeros_like(error), torch.zeros_like(error)
        for _ in range(p.T):
            total += error
            draws.normal_(generator=rng)
            if autograd:
                error = error - root * gradient(zero, error, draws)
            else:
                error = _step(error, draws, p.n1, inner_rate, outer_rate, spread, noise)
        return ((total / p.T) ** 2 @ weight).numpy()

    return simulate


def variants(problem):
    """Yield each peer's library, its options in words, and its function."""
    for batch in (1, 4, 16):
        for dtype in (np.float32, np.float64):
            yield "NumPy", f"{dtype.__name__}, batch {batch}", numpy_peer(problem, dtype, batch)
        for generator in ("threefry2x32", "rbg"):
            yield "JAX", f"float32, batch {batch}, {generator}", jax_peer(problem, np.float32, batch, generator)
        for autograd in (False, True):
            style = "torch.func" if autograd else "gradient written out"
            yield "PyTorch", f"float32, batch {batch}, {style}", torch_peer(problem, np.float32, batch, autograd)
