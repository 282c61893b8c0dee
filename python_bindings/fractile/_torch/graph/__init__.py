"""A model as a graph of values, and the functions that build one."""
