"""The kernel in an exported library."""

from typing import Any

from fractile import _core
from fractile._export.manifest import Manifest
from fractile._jit.compiled import Compiled
from fractile._profile.report import Report
from fractile._targets.kinds import target_named
from fractile._types.tiling import Tiling


class LoadedKernel(Compiled):
    def __init__(self, manifest: Manifest, interface: int) -> None:
        self._manifest = manifest
        # The text holds the tiling that it was exported with.
        self._text, self._tiling = manifest.tile, Tiling()
        program = _core.adopt(manifest.tile, manifest.target, interface)
        self._adopt(manifest.name, target_named(manifest.target), program, manifest.defaults)

    def explain(self) -> str:
        return self._manifest.explanation

    def profile(self, /, *args: Any, compute: bool = True, **kwargs: Any) -> Report:
        """A library has no cycle model, so on a modelled target its text is compiled again."""
        if not self._target.is_modelled:
            return super().profile(*args, compute=compute, **kwargs)
        compiled = Compiled(self._name, self._text, self._target, self._defaults, self._tiling)
        return compiled.profile(*args, compute=compute, **kwargs)
