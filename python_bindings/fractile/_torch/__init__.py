"""From PyTorch's graphs to models. It is imported only once PyTorch is in use.

``aten`` reads a graph of ATen ops into the few ops of ``graph``, and ``planning`` turns that into
calls of kernels. ``exported`` and ``backend`` are the two ways in.
"""
