"""The language as users see it: checks, promotion and shapes, over a few primitives."""
