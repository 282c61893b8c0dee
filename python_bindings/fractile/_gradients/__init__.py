"""Reverse-mode differentiation of kernels.

A kernel is recorded as a program of the back ends' primitives. That is played forward and then
backward, into a second recording, which is pruned and can be played on any back end.
"""
