"""The C that is written for a model's library: its header, and the source of its entry points."""

from fractile import _core
from fractile._export.interface import Interface, Operand, kernel_literal
from fractile._models.model import Surface
from fractile._targets.target import Target
from fractile._types.tensors import Axis, Description


class ModelInterface(Interface):
    _KIND = "model"
    _TYPES = ("fractile.h", "fractile_model.h")
    _HANDLES = ("fractile_session *session",)
    _TABLE = "fractile_model"
    _FUNCTIONS = (*Interface._FUNCTIONS, "open", "close", "start", "end", "reset")
    _RUN_NOTE = (
        "Checks the arguments and runs the model. A call that fails leaves the state\n"
        "   as it was, and calls on one session take turns."
    )

    def __init__(self, prefix: str, surface: Surface, target: Target) -> None:
        inputs, outputs = surface.signature
        arguments = [
            Operand(
                own.name,
                Description(own.dtype, tuple(Axis(size, _core.DYNAMIC) for size in own.shape)),
                own.is_number,
                (True, own.is_written),
            )
            for own in inputs
        ]
        results = [(own.dtype, [1] * len(own.order)) for own in outputs]
        super().__init__(prefix, surface.name, target, arguments, list(results))

    def _declarations(self) -> str:
        name = self.prefix
        return f"""\
/* Maps the file of weights that was exported with this library, and checks it. */
fractile_status {name}_open(const char *path, fractile_weights **weights);

/* The weights last until their sessions have ended too. */
void {name}_close(fractile_weights *weights);

/* Starts a session, which has its own state and arena. */
fractile_status {name}_start(fractile_weights *weights, fractile_session **session);
void {name}_end(fractile_session *session);

/* Gives the session's state its first values. */
void {name}_reset(fractile_session *session);

"""

    def model_source(self, kernels: list[tuple[bytes, str]], plan: bytes, manifest: bytes) -> str:
        """For each kernel, its signature and the features that it needs."""
        name, numbers = self.prefix, range(len(kernels))
        table = "".join(
            f"    {kernel_literal(f'fractile_entry{i}', self._target, *kernels[i])},\n"
            for i in numbers
        )
        return f"""\
{self._preamble(manifest)}
{"".join(f"void fractile_entry{i}(void); " for i in numbers)}

static const struct FractileKernel kernels[] = {{
{table}    {{0}}}};

static const struct FractileModel model = {{
    kernels, {len(kernels)}, &{self._target.launcher}, {_core.c_literal(plan)}, {len(plan)}}};

fractile_status {name}_open(const char *path, fractile_weights **weights) {{
  return fractileOpen(&model, path, weights);
}}
void {name}_close(fractile_weights *weights) {{ fractileClose(weights); }}
fractile_status {name}_start(fractile_weights *weights, fractile_session **session) {{
  return fractileStart(weights, session);
}}
void {name}_end(fractile_session *session) {{ fractileEnd(session); }}
void {name}_reset(fractile_session *session) {{ fractileReset(session); }}

static fractile_status open_weights(const char *path, fractile_weights **weights) {{
  return fractileOpen(&model, path, weights);
}}

const fractile_model_interface fractile_model = {{
    FRACTILE_ABI_VERSION, open_weights, fractileClose, fractileStart, fractileEnd,
    fractileCallModel, fractileReset, fractileFault, fractileSetThreads}};

#define call(arguments, results) fractileCallModel(session, arguments, results, NULL)

{self.entry_points("fractileFault", "fractileSetThreads")}"""
