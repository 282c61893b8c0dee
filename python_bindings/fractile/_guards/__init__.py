"""Finds what a trace depended on, so that a later call can tell whether it still holds."""
