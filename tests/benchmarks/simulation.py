"""Times the simulation beside tuned NumPy, JAX and PyTorch scripts, in one run on one core.

Our time is that of a whole `maml_cli.run`, so it includes the config, the theory and the tables.
The peers' is their loop alone, after compiling.
"""

import os
from functools import partial

import numba
import numpy as np
from maml_cli.model.hessian import hessian_ratio
from threadpoolctl import threadpool_limits

from maml_cli.model.directions import listed
from tests.benchmarks import peers
from tests.benchmarks.timing import best_of, verdict
from tests.support import cell, run

JOB = "d=500 n1=40 n2=10 T=500"
PEER_TRIALS = 48


def problem(betas):
    c = cell(JOB)
    space = listed(c.space)
    weight = hessian_ratio(space.lam, space.trace_squared, c.m, c.beta_te) / 2
    vectors = space.lam, np.sqrt(space.lam * space.nu), -np.sqrt(space.lam) * space.w, weight
    return peers.Problem(*vectors, betas, c.alpha, c.sigma, c.n1, c.n2, c.T)


def fastest_variants(job):
    """Return each library's quickest options, function and trials per call."""
    best = {}
    for library, options, simulate in peers.variants(job):
        batch = len(simulate(0))
        seconds = best_of(1, partial(simulate, 0))[0] / batch
        if library not in best or seconds < best[library][0]:
            best[library] = seconds, options, simulate, batch
    return {library: found[1:] for library, found in best.items()}


def compare(name, betas, trials, target):
    job, ours = problem(betas), partial(run, JOB, beta_tr=betas, trials=trials, workers=1)
    results, variants = ours(), fastest_variants(job)
    risks = {}

    def peer(library):
        _, simulate, batch = variants[library]
        risks[library] = np.concatenate([simulate(seed) for seed in range(PEER_TRIALS // batch)])

    seconds, *others = best_of(3, ours, *(partial(peer, library) for library in variants))
    per_step = 1e6 / (job.T * len(betas))
    print(f"\n{name}, µs per cell and step\n  {'maml-run':9}{seconds / trials * per_step:8.2f}  float64")
    for (library, (options, _, _)), taken in zip(variants.items(), others, strict=True):
        error = np.hypot(risks[library].std(axis=0, ddof=1) / np.sqrt(PEER_TRIALS), results["empirical_risk_se"])
        apart = (np.abs(risks[library].mean(axis=0) - results["empirical_risk"]) / error).max()
        print(f"  {library:9}{taken / PEER_TRIALS * per_step:8.2f}  {options}; risks within {apart:.1f} s.e. of ours")
        assert apart < 4, f"{library} computes something else"
    verdict(name, (min(others) / PEER_TRIALS) / (seconds / trials), "× the fastest peer", least=target)


@numba.njit
def _draw(rng, out, steps):
    for _ in range(steps):
        for i in range(len(out)):
            out[i] = rng.standard_normal()


def profile():
    """Time the normals of a step by themselves, which is the floor under our time."""
    steps, out = 200_000, np.empty(4 * cell(JOB).d + 3)
    (seconds,) = best_of(4, partial(_draw, np.random.Generator(np.random.SFC64(0)), out, steps))
    print(f"Drawing a step's {len(out)} normals, and nothing else: {seconds / steps * 1e6:.2f} µs")


def main():
    settings = partial(run, JOB, trials=1000)
    settings(trials=1)
    one, large, two = best_of(
        5, partial(settings, workers=1), partial(settings, workers=1, n1=4000), partial(settings, workers=2)
    )
    verdict("n1 = 4000", large / one, "× the time at n1 = 40", most=1.2)
    verdict("Two threads", one / two, "× one thread", least=1.8)

    # Before JAX and PyTorch start their threads, which inherit this.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        compare("One cell", np.array([-0.5]), 1000, target=20)
        profile()
        compare("19 values of beta_tr", np.linspace(-0.45, 0.45, 19), 400, target=10)


if __name__ == "__main__":
    main()
