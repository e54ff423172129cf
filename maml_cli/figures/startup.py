"""Imports matplotlib, whatever MPLBACKEND holds. Import this module before any that draws.

A notebook's kernel leaves its own backend there, and matplotlib's import fails if another environment lacks it.
Our pictures need no backend. The variable is put back, and the caller still gets any backend that is installed.
"""

import os
import sys
from contextlib import suppress

if "matplotlib" not in sys.modules and (_backend := os.environ.get("MPLBACKEND")):
    del os.environ["MPLBACKEND"]
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
