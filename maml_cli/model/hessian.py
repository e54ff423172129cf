"""The meta-Hessian of one-step adaptation."""

from maml_cli.arrays import Floats


def hessian_ratio(lam: Floats, trace_squared: float, n: int, beta: float, kappa: float = 3.0) -> Floats:
    """Return H(n, β)/λ = (1 − βλ)² + β² ((κ − 2) λ² + Σλ²)/n.

    `trace_squared` is Σλ², and `kappa` a whitened coordinate's fourth moment. The ratio, unlike H,
    is still known where λ underflows.
    """
    return (1 - beta * lam) ** 2 + beta**2 * ((kappa - 2) * lam**2 + trace_squared) / n
