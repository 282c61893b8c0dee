"""From a graph to calls of kernels."""
