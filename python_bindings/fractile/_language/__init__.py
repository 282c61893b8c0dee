"""The language as users see it: checks, promotion and shapes, over a few primitives."""

# Tile's methods and the ops need each other, and load only in this order.
from fractile._language import tile  # noqa: F401
