"""Kernels: how a call finds its program, and what can be asked of a compiled kernel."""
