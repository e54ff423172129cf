"""Times whole commands, from the start of Python to its exit."""

import sys
import tempfile
from functools import partial

from tests.benchmarks.timing import best_of, spawn, verdict
from tests.support import BIN

IMPORTS = "import hydra, omegaconf, numpy, pandas, tqdm, numba, matplotlib.pyplot"


def command(arguments, **options):
    return partial(spawn, [BIN / "maml-run", *arguments.split()], **options)


def main():
    with tempfile.TemporaryDirectory() as cache:
        (cold,) = best_of(1, command("", env={"NUMBA_CACHE_DIR": cache}))
    importing, default, helping, refusing, theory, huge, sampled, listed, swept = best_of(
        5,
        partial(spawn, [sys.executable, "-c", IMPORTS]),
        command(""),
        command("--help"),
        command("alpha=nan", code=2),
        command("trials=0"),
        command("trials=0 T=1e12 d=1e18"),
        command("trials=0 inner_steps=5 beta_tr=linspace(0.01,0.19,19)"),
        command("trials=10 beta_tr=linspace(-0.5,0.49,100)"),
        command("trials=10 -m beta_tr=range(-0.5,0.5,0.01)"),
    )
    (many,) = best_of(1, command("trials=0 beta_tr=linspace(-0.5,0.5,100) alpha=linspace(0.001,0.05,100)"))
    print(f"\nImports {importing:.2f} s, default run {default:.2f} s, first run {cold:.1f} s")
    print(f"--help {helping:.2f} s, a refusal {refusing:.2f} s")
    print(f"trials=0 {theory:.2f} s, and with T=1e12 d=1e18 {huge:.2f} s")
    print(f"100 cells as a list {listed:.2f} s, with -m {swept:.2f} s; 10,000 theory cells {many:.1f} s")
    verdict("Default run", default / importing, "× its imports", most=3)
    verdict("19 rates of five steps, by sampled moments", sampled / default, "× the default run", most=5)
    verdict("A job of -m", (swept - listed) / 100, " s over the list", most=0.08)
    verdict("10,000 theory cells", many / default, "× the default run", most=20)


if __name__ == "__main__":
    main()
