"""Shared libraries that run a kernel with neither Python nor LLVM."""
