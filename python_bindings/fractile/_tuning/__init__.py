"""Tilings, the search among them, and the records of what it found."""
