"""solver=min_norm: of the ω that minimise ‖Bω − g‖² + ridge·‖ω‖², the shortest.

B = Z diag(√λ) comes as Z and λ, and the answer is x = √λ ω. Z is well scaled however fast λ falls, so the
rank is judged on Z, and a direction with a tiny λ is not taken for rounding error.
"""

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.blas import scipy_linalg

# Condition numbers of the normal equations: up to which they are used as they are, and after one refinement.
_PLAIN, _REFINED = 1e5, 1e10


def shortest_fit(z: Floats, lam: Floats, g: Floats, ridge: float) -> Floats:
    """Return x, which is inf if the pool has overflowed."""
    x, seen = np.zeros(len(lam)), lam > 0
    if not seen.all():
        z, lam = z[:, seen], lam[seen]
    size = max(z.max(), -z.min())
    if not (np.isfinite(size) and np.isfinite(g).all()):
        return x + np.inf
    if size > 1e30:  # its square must not overflow
        z, g, ridge = z / size, g / size, ridge / size / size
    if size > 0:
        quick = _by_normal_equations(z, lam, g, ridge)
        x[seen] = _by_orthogonal_factors(z, lam, g, ridge) if quick is None else quick
    return x


def _by_normal_equations(z: Floats, lam: Floats, g: Floats, ridge: float) -> Floats | None:
    """Solve the smaller of the two forms by Cholesky's method, or return None if that would lose too many digits.

    With fewer rows than columns, (BBᵀ + ridge) c = g and ω = Bᵀc. Otherwise (BᵀB + ridge) ω = Bᵀg, in
    the unknowns c = √(λ + ridge/rows) ω, which even out the matrix's diagonal.
    """
    lapack, rows, wide = scipy_linalg().lapack, len(z), len(z) < len(lam)
    scale = np.sqrt(lam if wide else lam / (lam + ridge / rows))
    b, diagonal = z * scale, ridge if wide else ridge / (lam + ridge / rows)
    gram = b @ b.T if wide else b.T @ b
    gram[np.diag_indices_from(gram)] += diagonal
    norm = lapack.dlange("1", gram.T)
    factor, failed = lapack.dpotrf(gram.T, lower=True, clean=False, overwrite_a=True)
    inverse_condition = 0.0 if failed else lapack.dpocon(factor, norm, uplo="L")[0]
    if not inverse_condition > 1 / _REFINED:
        return None
    c = lapack.dpotrs(factor, g if wide else g @ b, lower=True)[0]
    if inverse_condition < 1 / _PLAIN:
        c = c + lapack.dpotrs(factor, (g - b @ (c @ b) if wide else (g - b @ c) @ b) - diagonal * c, lower=True)[0]
    return scale * (c @ b if wide else c)


def _by_orthogonal_factors(z: Floats, lam: Floats, g: Floats, ridge: float) -> Floats:
    """Solve at any rank and condition. With Z = U s Vᵀ cut to its rank, and √λ V = QR, the shortest ω is Qc.

    Then c minimises ‖s Rᵀ c − Uᵀg‖² + ridge·‖c‖². Householder's QR keeps the digits of small rows, since λ falls.
    """
    left, singular, right = np.linalg.svd(z, full_matrices=False)
    rank = int((singular > singular[0] * max(z.shape) * np.finfo(float).eps).sum())
    root, fitted = np.sqrt(lam), g @ left[:, :rank]
    basis, triangle = np.linalg.qr(root[:, None] * right[:rank].T)
    system = np.vstack([singular[:rank, None] * triangle.T, np.sqrt(ridge) * np.eye(rank)])
    rotation, upper = np.linalg.qr(system)
    return root * (basis @ np.linalg.solve(upper, fitted @ rotation[:rank]))
