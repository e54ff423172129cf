"""The lazily revealed products must all be those of one matrix."""

import numpy as np
import pytest

from maml_cli.simulation.data import draw_wishart, wishart
from maml_cli.simulation.vectors import padded


def apply(data, v):
    u, ones = np.zeros(padded(data.d)), np.zeros(padded(data.d))
    u[: data.d], ones[: data.d + 1] = v[:-1], 1
    data.product(u, v[-1], 0.0, data.n, ones)
    return u[: data.d + 1]


@pytest.mark.parametrize(("d", "n"), [(1, 1), (1, 5), (4, 1), (4, 3), (4, 50)])
def test_products_come_from_one_symmetric_matrix_of_the_right_rank(d, n):
    rng = np.random.default_rng(0)
    data = wishart(d, n, products=20)
    draw_wishart(data, rng)
    first, second = rng.standard_normal((2, d + 1))
    vectors = [0 * first, first, 0.3 * first, first + 1e-9 * second, second, *np.eye(d + 1)]
    images = [apply(data, v) for v in vectors]
    matrix = np.array(images[-d - 1 :])
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12 * n)
    np.testing.assert_allclose(images, vectors @ matrix, atol=1e-12 * n)
    assert np.linalg.matrix_rank(matrix, tol=1e-9) == min(n, d + 1)
