"""Whole models, once they are lists of kernel calls. Nothing here needs PyTorch."""
