"""Reports the outputs of a run that depend on an unspecified value, given the inputs of that run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from isa_sim.backends.kernel_runner import Array
from isa_sim.ir.integers import Int, is_nonzero
from isa_sim.ir.taint import compute_taint

_MAX_LISTED_SOURCES = 4


def compute_taint_flags(roots: Sequence[Int]) -> list[Int]:
    """Return a condition for each of `roots`. Where it is false, no unspecified value affects that root."""
    return [is_nonzero(mask) for mask in compute_taint(roots)]


@dataclass
class TaintedOutputs:
    """Collects the output ports that depend on an unspecified value, over all row ranges of one run."""

    first_rows: dict[str, int] = field(default_factory=dict)  # by port name
    sources: dict[str, None] = field(default_factory=dict)  # the names of the unspecified values

    def record_rows(self, port_name: str, is_tainted: Array, first_row: int) -> None:
        """Record the first tainted row of `port_name`. `is_tainted` has a flag per row from `first_row`."""
        if is_tainted.any():
            row = first_row + int(is_tainted.argmax())
            self.first_rows[port_name] = min(row, self.first_rows.get(port_name, row))

    def format_warning(self) -> str:
        outputs = ", ".join(f"`{name}` (first in row {row})" for name, row in sorted(self.first_rows.items()))
        return format_taint_warning(outputs, list(self.sources))


def format_taint_warning(subject: str, sources: Sequence[str]) -> str:
    """Return the warning that `subject` depends on one of the unspecified values in `sources`."""
    if len(sources) > _MAX_LISTED_SOURCES:
        # Nearly every float instruction has unspecified NaN bits, which are rarely the cause.
        sources = sorted(sources, key=lambda source: "NaN bits" in source or "NaN payload" in source)
    source_list = "; ".join(sources[:_MAX_LISTED_SOURCES]) + "; ..." * (len(sources) > _MAX_LISTED_SOURCES)
    return f"{subject} can depend on an unspecified value, so its default is used: {source_list}"
