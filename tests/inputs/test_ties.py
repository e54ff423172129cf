"""A covariance with repeated eigenvalues gives the same numbers on every machine."""

import numpy as np
import pytest

from tests.support import command, patched, row, table

TIED = np.eye(6) * 0.5 + 0.125
# Another LAPACK may return any basis of a tied eigenspace, and either sign of each vector.
OTHER_LAPACK = """
import numpy as np
usual = np.linalg.eigh
def eigh(matrix):
    values, vectors = usual(matrix)
    if len(matrix) == 6:
        vectors[:, :5] = vectors[:, :5] @ np.linalg.qr(np.random.default_rng(0).standard_normal((5, 5)))[0]
        open("turned", "w").close()
    return values, -vectors
np.linalg.eigh = eigh
"""


def test_another_kernel_and_another_basis_give_the_same_numbers(tmp_path):
    np.savetxt("tied.txt", TIED)
    np.savetxt("w.txt", np.arange(6.0))
    words = "spectrum=file spectrum.path=tied.txt target=file target.path=w.txt task_cov=polynomial T=30 trials=4"
    command(words, "usual")
    command(words, "other", env=patched(tmp_path / "patch", OTHER_LAPACK) | {"OPENBLAS_CORETYPE": "Prescott"})
    assert (tmp_path / "turned").exists()
    assert table("other")["process"].equals(table("usual")["process"])
    for name in ("results", "trials"):
        usual = table("usual", name).select_dtypes("number")
        np.testing.assert_allclose(table("other", name)[usual.columns], usual, rtol=1e-10)


@pytest.mark.parametrize(
    ("spectrum", "first_id", "is_kept"),
    [
        (TIED, "p863dcf2fe31c4c8aded", False),
        (np.diag([1, 0.5, 0.25]) + 0.125, "p3f4f3eeb74b1fcf5568", True),
        ([0.5, 0.5, 0.25], "pa1f07d2be1c374c4eb8", True),
    ],
)
def test_only_tied_matrices_left_their_ids_of_format_1(spectrum, first_id, is_kept):
    assert (row(spectrum=spectrum, trials=0)["process"] == first_id) == is_kept
