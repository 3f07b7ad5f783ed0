"""Stores the bytecode of a launch without ports on disk, so that a later process need not translate it."""

import pickle

from isa_sim.backends import host_cpu
from isa_sim.backends.launch.fused_segments import has_table_addresses
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.runtime.block_compiler import BlockCompiler
from isa_sim.runtime.grid.analysis import Mode
from isa_sim.runtime.grid.stepper import GridStepper
from isa_sim.support.disk_cache import CacheEntry

# All that a launch needs of its stepper, unless it faults.
_STORED_ATTRIBUTES = (
    *("mode", "instructions", "segment_ends", "entries", "site_table", "schedule_pc", "has_global_atomics"),
    *("columns", "slot_count", "word_count", "initialized_count", "constant_initial_words"),
)


class RestoredStepper(GridStepper):
    """A stepper with the stored `attributes`. It cannot decode a fault, and builds `code` on first use."""

    def __init__(self, bindings: PortBindings, attributes: dict[str, object]) -> None:
        BlockCompiler.__init__(self)
        self.bindings, self._fused_segments = bindings, {}
        vars(self).update(attributes)


def load_stepper(bindings: PortBindings, mode: Mode, cache_key: str) -> GridStepper:
    """Return the stepper for `mode`. `cache_key` must identify `bindings` and the version of the emulator."""
    entry = CacheEntry(f"stepper {mode} {host_cpu.get_processor()} {cache_key}")
    if content := entry.read_content():
        return RestoredStepper(bindings, pickle.loads(content))
    stepper = GridStepper(bindings, mode)
    if not has_table_addresses(stepper.instructions.tolist()):
        entry.write_content(pickle.dumps({name: getattr(stepper, name) for name in _STORED_ATTRIBUTES}))
    return stepper
