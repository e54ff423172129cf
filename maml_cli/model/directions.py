"""The eigendirections of a cell: λ, ν and θ*, with multiplicities where d is too large to list."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.errors import InputError
from maml_cli.inputs import formula
from maml_cli.inputs.sources import NEGATIVE_TOLERANCE, Source
from maml_cli.model import quadrature
from maml_cli.model.cell import Space, Vector
from maml_cli.model.families import FAMILIES
from maml_cli.model.features import feature_weights, second_moment
from maml_cli.model.settings import LARGEST

LISTED_UP_TO = 10_000  # beyond this d, smooth families are integrated
_NEGLIGIBLE = 1e-100


@dataclass(frozen=True)
class Directions:
    """Values in the eigenbasis of Σ, largest eigenvalue first."""

    k: Floats
    multiplicity: Floats
    lam: Floats
    nu: Floats
    w: Floats

    def total(self, values: Floats) -> float:
        """Sum over all d directions."""
        return float(self.multiplicity @ values)

    @cached_property
    def trace(self) -> float:
        return self.total(self.lam)

    @cached_property
    def trace_squared(self) -> float:
        return self.total(self.lam**2)

    @cached_property
    def significant(self) -> np.ndarray:
        """Which directions can reach a digit of the risk. The rest only breed slow subnormal numbers."""
        sizes = (self.lam, self.lam * self.nu, self.lam * self.w**2)
        return np.logical_or.reduce([size > _NEGLIGIBLE * size.max() for size in sizes])


@dataclass(frozen=True)
class Basis:
    """How the user's coordinates map to ranked eigendirections: by reordering, or by rotation."""

    eigenvalues: Floats
    order: Ints | None = None
    vectors: Floats | None = None  # one eigenvector per column

    def weights(self, values: Floats) -> Floats:
        return values[self.order] if self.vectors is None else values @ self.vectors

    def variances(self, values: Floats) -> Floats:
        """Return the diagonal, in this basis, of a covariance given whole or by its diagonal."""
        if self.vectors is None:
            return (values if values.ndim == 1 else values.diagonal())[self.order]
        if values.ndim == 1:
            return values @ self.vectors**2
        return np.einsum("ij,ij->j", self.vectors, values @ self.vectors)


def _diagonalise(matrix: Floats) -> Basis:
    aside = ThreadPoolExecutor(1)  # on the main thread, LAPACK would hold Ctrl-C up for as long as it takes
    solving = aside.submit(np.linalg.eigh, matrix)
    aside.shutdown(wait=False)
    eigenvalues, vectors = solving.result()
    vectors = vectors[:, ::-1]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])
    return Basis(eigenvalues[::-1], vectors=vectors * signs)


@lru_cache(maxsize=4)
def _feature_basis(d: int, input_dim: int, seed: int) -> Basis:
    return _diagonalise(second_moment(feature_weights(d, input_dim, seed)))


@lru_cache(maxsize=4)
def file_basis(source: Source) -> Basis:
    """Rank a file's eigenvalues, or diagonalise its covariance matrix."""
    if source.values.ndim == 1:
        order = np.argsort(-source.values, kind="stable")
        return Basis(source.values[order], order=order)
    basis = _diagonalise(source.values)
    largest, least = basis.eigenvalues[[0, -1]]
    if least < -NEGATIVE_TOLERANCE * largest:
        raise InputError(
            f"{source.label}: the matrix has the eigenvalue {least:.3g}, so it is no covariance. "
            "If it was rounded, save it with all its digits."
        )
    return basis


def basis_of(space: Space) -> Basis | None:
    """Return the spectrum's basis, or None where the coordinates are ranked eigendirections already."""
    if space.features:
        return _feature_basis(space.d, *space.features)
    return file_basis(space.spectrum.source) if space.spectrum.source else None


def is_smooth(vector: Vector) -> bool:
    """Say whether a vector is a function of k whose sums may be integrated."""
    if vector.name == "formula":
        return formula.is_smooth(vector.get("expr"))
    return vector.source is None


def is_integrated(space: Space) -> bool:
    """Say whether the theory sums over weighted nodes and not over every direction."""
    return space.d > LISTED_UP_TO and not space.features and all(map(is_smooth, space.vectors.values()))


def values_at(space: Space, group: str, k: Floats) -> Floats:
    """Return one of the three vectors, before any `norm`. A file gives all its values, whatever k is."""
    vector, basis = space.vectors[group], basis_of(space)
    if group == "spectrum" and basis:
        values = np.maximum(basis.eigenvalues, 0)
    elif vector.source:
        basis = basis or Basis(k, order=np.arange(space.d))
        raw = vector.source.values
        values = basis.weights(raw) if group == "target" else np.maximum(basis.variances(raw), 0)
    else:
        parameters = {name: value for name, value in vector.parameters if name not in ("scale", "norm")}
        values = FAMILIES[group][vector.name](k, space.d, **parameters)
    return values * vector.get("scale", 1.0)


def _at(space: Space, k: Floats, multiplicity: Floats, length: float | None = None) -> Directions:
    """Evaluate and check the vectors. `length` is that of the raw target, if the nodes don't give it."""
    lam, nu, w = (_checked(space, group, k) for group in space.vectors)
    norm = space.target.get("norm")
    if norm is not None:
        length = float(np.sqrt(multiplicity @ w**2)) if length is None else length
        if length == 0 and norm > 0:
            raise InputError(f"target.norm={norm:g}: the target is all zeros. Leave target.norm out.")
        w = w * (norm / length if norm else 0.0)
    return Directions(k, multiplicity, lam, nu, w)


def _checked(space: Space, group: str, k: Floats) -> Floats:
    vector = space.vectors[group]
    values = values_at(space, group, k)
    limit = LARGEST if group == "spectrum" else LARGEST**3
    low = -limit if group == "target" else 0
    shown = " ".join([f"{group}={vector.name}", *(f"{group}.{n}={v}" for n, v in vector.parameters)])
    if not low <= values.min() <= values.max() <= limit:
        at = np.argmin((values >= low) & (values <= limit))
        raise InputError(
            f"{shown}: the value at k = {k[at]:.0f} is {values[at]:.3g}, but each must be from {low:g} to {limit:g}."
        )
    if group == "spectrum" and k[0] == 1 and values.max() < 1 / LARGEST:
        raise InputError(f"{shown}: the largest eigenvalue is {values.max():.3g}, and must be over 1e-30.")
    if group == "spectrum" and vector.name == "formula":
        rises = np.flatnonzero(values[1:] > values[:-1] * (1 + 1e-12) + 1e-300)
        if len(rises):
            raise InputError(
                f"{shown}: the value rises after k = {k[rises[0]]:.0f}. Write the largest eigenvalue first."
            )
    return values


@lru_cache(maxsize=4)
def listed(space: Space) -> Directions:
    """Return every direction, one by one."""
    return _at(space, np.arange(1.0, space.d + 1), np.ones(space.d))


@lru_cache(maxsize=8)
def _integrated(space: Space, cuts: tuple[int, ...]) -> Directions:
    return _at(space, *quadrature.nodes(space.d, (*cuts, space.spectrum.get("s", 0))))


def directions(space: Space, cuts: Iterable[int] = ()) -> Directions:
    """Return directions for summing functions that are smooth but for kinks after the `cuts`."""
    return _integrated(space, tuple(cuts)) if is_integrated(space) else listed(space)


def probe(space: Space, k: Floats) -> Directions:
    """Return directions of an integrated space at chosen indices, with no weight in any sum."""
    return _at(space, k, np.zeros_like(k), length=1.0)


def crossings(space: Space, k: Floats, holds: Callable[[Floats], np.ndarray]) -> list[int]:
    """Return each index of an integrated space after which `holds(λ)` changes, searching between the k."""

    def changes(indices: np.ndarray) -> list[int]:
        state = holds(values_at(space, "spectrum", indices.astype(float)))
        found = []
        for at in np.flatnonzero(state[1:] != state[:-1]):
            low, high = int(indices[at]), int(indices[at + 1])
            if high - low <= 1:
                found.append(low)
            else:
                finer = np.minimum(low + np.arange(257) * -((low - high) // 256), high)
                found += changes(finer)[:1]  # any later change is rounding
        return found

    return changes(np.minimum(np.rint(k).astype(np.int64), space.d))
