"""The ``interpret`` target: the primitives of the language, in NumPy."""
