"""What some guards read at one moment."""

from collections.abc import Iterable

from fractile import _core
from fractile._guards.names import Guard, Uses


class Snapshot:
    def __init__(self, guards: Iterable[Guard], uses: Uses) -> None:
        self._uses = uses
        self._read: dict[object, tuple[Guard, tuple[bytes, object]]] = {}
        self.extend(guards)

    def extend(self, guards: Iterable[Guard]) -> None:
        """Those that it has keep what they read."""
        for guard in guards:
            if guard.place not in self._read:
                self._read[guard.place] = guard, _core.fingerprint((guard,), self._uses)

    def changes(self) -> list[Guard]:
        return [
            guard
            for guard, (then, _) in self._read.values()
            if _core.fingerprint((guard,), self._uses)[0] != then
        ]
