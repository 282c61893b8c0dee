"""PyPTO's spelling of the decorator: ``ft.frontend.jit`` is ``ft.jit``."""

from fractile._kernel import jit

__all__ = ["jit"]
