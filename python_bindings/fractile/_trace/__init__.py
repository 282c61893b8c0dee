"""The tracer: runs a kernel's Python once, and writes down what it does as ``tile`` text."""
