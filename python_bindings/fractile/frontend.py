"""PyPTO's spelling of the decorator: ``ft.frontend.jit`` is ``ft.jit``."""

from fractile._jit.kernel import jit

__all__ = ["jit"]
