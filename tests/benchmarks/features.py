"""Times each feature at one size and at ten times that, through the command, -m and Python.

Give words to run only the features whose names hold one of them.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from maml_cli.config.configs import options
from tests.benchmarks.timing import best_of, spawn
from tests.support import BIN

# Each feature's overrides, and the smaller value of the size N in them.
FEATURES = {
    "d, small": ("d=N T=2000 trials=200", 10),
    "d, large": ("d=N T=100 trials=2", 10**5),
    "T": ("d=30 T=N trials=4", 10**5),
    "trials": ("d=10 T=50 trials=N", 10**4),
    "cells": ("d=200 T=200 trials=10 alpha=linspace(0.01,0.05,N)", 100),
    "test rates": ("d=200 T=200 trials=10 beta_te=linspace(0,0.5,N)", 100),
    "exponential": ("spectrum=exponential d=3000 T=N trials=10", 500),
    "exponential, noiseless": ("spectrum=exponential d=900 alpha=1 sigma=0 task_cov=zero T=N trials=4", 5000),
    "spiked": ("spectrum=spiked d=3000 T=N trials=10", 500),
    "polynomial": ("spectrum=polynomial d=3000 T=N trials=10", 500),
    "formula": ("spectrum=formula spectrum.expr=min(1,9/k) d=N trials=0", 10**5),
    "fomaml": ("learner=fomaml d=N trials=10", 1500),
    "inner steps": ("inner_steps=N beta_tr=0.02 beta_te=0.02 d=700 trials=10", 3),
    "imaml": ("learner=imaml d=N trials=4", 300),
    "meta-batch": ("meta_batch=N d=700 trials=10", 5),
    "uniform": ("data=uniform d=N trials=10", 300),
    "rademacher": ("data=rademacher d=N trials=10", 300),
    "random features": ("data=random_features d=N trials=10", 200),
    "pool": ("task_pool=N d=300 trials=10", 30),
    "tail": ("iterate=tail d=N trials=10", 1500),
    "long theory": ("T=1e9 trials=0 beta_tr=linspace(-0.5,0.5,N)", 30),
    "best alpha": ("alpha=best trials=0 beta_tr=linspace(-0.5,0.5,N)", 20),
    "stopping time": ("epsilon=1e-4 T=N d=1e18 trials=0", 10**11),
    "directions": ("directions=true trials=0 d=N", 1000),
    "text file": ("spectrum=file spectrum.path=DATA/N.csv trials=0", 10**5),
    "matrix file": ("spectrum=file spectrum.path=DATA/N.npy trials=0", 200),
    "resume": ("d=10 T=50 trials=N resume=DATA/run-N", 10**4),
}
PYTHON = "import sys, maml_cli; maml_cli.run(*sys.argv[1:])"


def prepare(folder):
    rng = np.random.default_rng(0)
    for scale in (1, 10):
        np.savetxt(folder / f"{10**5 * scale}.csv", rng.random(10**5 * scale) / 10**6)
        samples = rng.standard_normal((200 * scale, 300 * scale)) / (250 * scale)
        np.save(folder / f"{200 * scale}.npy", samples @ samples.T)
        trials = 10**4 * scale
        spawn([BIN / "maml-run", "d=10", "T=50", f"trials={trials}", f"hydra.run.dir={folder}/run-{trials}"])


def measured(words):
    peak = []
    (seconds,) = best_of(1, lambda: peak.append(spawn(words)))
    return f"{seconds:6.1f} s {peak[0]:5.0f} MB"


def main(chosen):
    def wanted(name):
        return not chosen or any(word in name for word in chosen)

    show = partial(print, sep=" |", flush=True)
    show(f"{'':23}", *(f"{title:>17}" for title in ("command", "command, 10×", "-m, 10×", "Python, 10×")))
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch))
        for name, (template, size) in FEATURES.items():
            if wanted(name):
                small, large = (
                    template.replace("N", str(n)).replace("DATA", scratch).split() for n in (size, 10 * size)
                )
                spawn([BIN / "maml-run", *small])  # compiles
                calls = [[BIN / "maml-run", *words] for words in (small, large, ["-m", *large])]
                show(f"{name:23}", *map(measured, [*calls, [sys.executable, "-c", PYTHON, *large]]))
        if wanted("report"):
            show(f"{'report':23}", *(measured([BIN / "maml-report", f"{scratch}/run-{n}"]) for n in (10**4, 10**5)))
        for preset in filter(wanted, options("experiment")):
            show(f"{preset:23}", measured([BIN / "maml-run", f"experiment={preset}"]))


if __name__ == "__main__":
    main(sys.argv[1:])
