"""The package's logger."""

import logging

log = logging.getLogger("fractile")

_reported: set[str] = set()


def warn_once(message: str) -> None:
    """For trouble that costs time, and never stops a kernel."""
    if message not in _reported:
        _reported.add(message)
        log.warning("fractile: %s", message)
