"""The raw findings of the cycle model."""

from typing import Any, NamedTuple

from fractile._types.errors import Place

# In the order that data flows.
PIPES = ["MTE2", "MTE1", "M", "V", "FIX", "MTE3"]


class Work(NamedTuple):
    """The instructions of one kind at one source line, summed over the cores."""

    place: Place
    unit: str
    pipe: str
    what: str
    cycles: float
    bytes: int


class Span(NamedTuple):
    """One instruction, or a summary: all that a pipe did in a stretch of time, end to end."""

    core: int
    work: Work
    start: float
    end: float
    is_summary: bool


class Phase(NamedTuple):
    """What the cores run between two barriers across all of them."""

    seconds: float
    # Each "file:line" that has work in it.
    lines: list[str]
    cube_cores: int
    vector_cores: int

    @property
    def cores(self) -> int:
        """The cores of both kinds that have work in it."""
        return self.cube_cores + self.vector_cores


class Model(NamedTuple):
    """Times are in cycles."""

    chip: str
    hertz: float
    chip_cores: dict[str, int]
    hbm_bytes_per_second: float
    cycles: float
    launch_cycles: float
    # The least that its arithmetic takes, and its traffic with HBM.
    peak_cycles: float
    hbm_cycles: float
    hbm_bytes: int
    peaks: dict[str, int]
    capacities: dict[str, int]
    # For a kind of core and a pipe, the cores on which that did anything.
    cores: dict[tuple[str, str], int]
    works: list[Work]
    phases: list[Phase]
    spans: list[Span]

    @classmethod
    def from_core(cls, fields: dict[str, Any]) -> "Model":
        works = [Work(Place(file, line), *rest) for file, line, *rest in fields.pop("lines")]
        spans = [Span(core, works[number], *rest) for core, number, *rest in fields.pop("spans")]
        phases = [
            Phase(
                cycles / fields["hertz"],
                [str(place) for place in sorted({works[number].place for number in numbers})],
                *cores,
            )
            for cycles, numbers, *cores in fields.pop("phases")
        ]
        return cls(**fields, works=works, phases=phases, spans=spans)

    def microseconds(self, cycles: float) -> float:
        return cycles / self.hertz * 1e6
