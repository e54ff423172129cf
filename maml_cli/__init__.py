"""MAML under SGD: Monte Carlo trials beside the exact risk and its bounds. See `run`."""

from typing import TYPE_CHECKING, Any

from maml_cli.errors import InputError

if TYPE_CHECKING:
    from maml_cli.api import Results, load, run

__all__ = ["InputError", "Results", "load", "run"]


def __getattr__(name: str) -> Any:
    # The commands import this package too, and shouldn't pay for pandas before they need it.
    if name in __all__:
        from maml_cli import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
