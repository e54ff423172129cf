"""MAML under SGD: Monte Carlo trials beside the exact risk and its bounds. See `run`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maml_cli.errors import InputError

if TYPE_CHECKING:
    from maml_cli.api import Results, load, run
    from maml_cli.predicting import predict

__all__ = ["InputError", "Results", "load", "predict", "run"]


def __getattr__(name: str) -> Any:
    # The commands import this package too, and shouldn't pay for pandas before they need it.
    if name in __all__:
        return getattr(import_module("maml_cli.predicting" if name == "predict" else "maml_cli.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
