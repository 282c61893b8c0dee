"""The reports of ``kernel.profile``."""
