"""What one call of the benchmarks is to measure, and on what."""

from dataclasses import dataclass
from pathlib import Path

from augworth.render.spec import Device, RendererName


@dataclass(frozen=True)
class Bench:
    """The options of a call, and a scratch folder for one of its parts."""

    scratch: Path
    rounds: int
    gpu: bool = False
    """The rows that have a target on a GPU."""
    rehearsal: bool = False
    """Those rows on the CPU and on tiny inputs, which shows that they run and nothing else."""
    images: Path | None = None
    photos: Path | None = None

    @property
    def device(self) -> Device:
        return "cuda" if self.gpu and not self.rehearsal else "cpu"

    @property
    def renderer(self) -> RendererName:
        return "dali" if self.gpu else "cpu"
