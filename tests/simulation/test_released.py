"""What must not move between versions: the trials under a process id, and the internals that they rest on."""

import sys

import numba
import numpy as np
import pytest

from maml_cli import compiling
from maml_cli.simulation import generator, pools, streams, vectors
from tests.simulation.trials import grid, simulate

# The id, and trial 1's measures at T, as they were released.
RELEASED = {
    "iterate=tail meta_batch=2": ("pa759a7208017faff292", [0.09419381018732072]),
    "learner=fomaml": ("pcbd4cf33f89fb9e5288", [0.10570719864257469]),
    "inner_steps=3 beta_te=0": ("p8a86e06301d60728e34", [0.43443703843006876]),
    "learner=imaml beta_te=0": ("p58e0402888997976334", [0.22269954134181133]),
    "learner=imaml beta_te=0 beta_tr=0.001 n1=30": ("pde50a2dcc1a069e4075", [0.1195328089616591]),
    "task_pool=4": ("p8ec32a580f324d9c748", [0.16920847766168937, 0.7822902770945546]),
    "data=uniform": ("p35bf5a9ae4f902650a7", [0.1446699554469168]),
    "data=rademacher": ("p6387a26c103f0f73cc5", [0.12791398579551608]),
    "data=random_features input_dim=5": ("p3bd9bc8a7eab95fe41b", [0.07385250176321824, 1.3531870607151352e-06]),
    "data=random_features input_dim=5 beta_te=0": ("p97c67f2e68b17fa370a", [0.08106340207731966]),
    "data=random_features input_dim=5 inner_steps=2": (
        "paa3d49ec573477b1590",
        [0.0694013431437511, 0.5669031478168168],
    ),
}


@pytest.mark.parametrize("overrides", RELEASED)
def test_released_trials_keep_their_ids_and_their_values(overrides):
    (cell,), (process, values) = grid("d=20 T=40 n1=7 n2=3 m=6 trials=2", overrides), RELEASED[overrides]
    assert cell.process == process
    np.testing.assert_allclose(simulate([cell])[0][1, :, -1], values, rtol=1e-12)


def _fill(rng, normals, uniforms):
    generator.fill_normal(rng, normals, len(normals))
    generator.fill_uniform(rng, uniforms)


def test_filled_numbers_are_numpys_bit_for_bit():
    ours, numpys = generator.LentGenerator(np.random.SFC64(5)), np.random.Generator(np.random.SFC64(5))
    fill = numba.njit(**compiling._OPTIONS)(_fill)
    for count in (0, 1, 501, 10**6):
        normals, uniforms = np.zeros((2, count))
        fill(ours, normals, uniforms)
        np.testing.assert_array_equal(normals, numpys.standard_normal(count))
        np.testing.assert_array_equal(uniforms, numpys.random(count))
    assert np.abs(normals).max() > 4  # from the tail, beyond the ziggurat's layers
    np.testing.assert_array_equal(generator.words_of(ours), numpys.bit_generator.state["state"]["state"])


def test_a_kernel_draws_as_numpy_does_and_lets_go_of_the_generator():
    rng, key = streams.new_streams(3)
    compiled, plain, pick = np.zeros(5, dtype=np.int64), np.zeros(5, dtype=np.int64), compiling.kernel(pools.pick)
    pick(rng, key, 1, 10**12, 7, compiled)
    references = sys.getrefcount(rng)
    pick(rng, key, 1, 10**12, 7, compiled)
    assert sys.getrefcount(rng) == references
    with np.errstate(over="ignore"):
        pools.pick(rng, key, 1, 10**12, 7, plain)
    np.testing.assert_array_equal(compiled, plain)


def test_numba_keeps_a_function_apart_and_counts_no_references_in_it():
    project = numba.njit(**compiling._OPTIONS)(vectors.project)
    project(np.zeros(2), np.ones((2, 8)), np.ones(8))
    code = project.inspect_llvm(project.signatures[0])
    assert "noinline" in code
    assert "call void @NRT_incref" not in code
