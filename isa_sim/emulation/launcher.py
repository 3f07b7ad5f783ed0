"""Launches one compiled kernel in place on strided arrays, with any grid, sizes and scalar values."""

import copy
import math
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.backends.launch import records
from isa_sim.claims.clauses import ClauseArguments
from isa_sim.dialects.launch_validation import check_grid
from isa_sim.loader import LoadedProgram
from isa_sim.machine.launch import GRID_SIZES, MAX_GRID, Dimensions
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register, RegisterSlice
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.runtime.grid.runner import LaunchRunner
from isa_sim.runtime.grid.state import LaunchState
from isa_sim.runtime.grid.tensor_layout import ALIGNMENT, TensorLayout, build_window
from isa_sim.runtime.grid.tensor_memory import TensorArguments, TensorMemory
from isa_sim.runtime.grid.tensor_views import TensorView
from isa_sim.runtime.taint import format_taint_warning
from isa_sim.support.errors import OpenValueWarning
from isa_sim.support.source import compute_package_hash

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])
ProgramLoader = Callable[[ClauseArguments], LoadedProgram]
# The name of each argument, with the address modulo ALIGNMENT of a pointer, or None for a scalar.
_Signature = tuple[tuple[str, int | None], ...]


class KernelLauncher:
    """Runs the kernel that `load_program` assembles with the given `launch` and `set` clauses.

    The kernel is translated once for each alignment of its pointers. A lock serializes the launches.
    """

    def __init__(self, load_program: ProgramLoader) -> None:
        self._load_program, self._lock = load_program, threading.Lock()
        self._translations: dict[_Signature, _Translation] = {}

    @use_default_float_mode
    def run_launch(
        self, grid: Dimensions, arguments: Mapping[str, Array | int], threads: int | None = None
    ) -> None:
        """Run `grid` in place, on at most `threads` processor threads.

        `arguments` maps each parameter's name to an array of unsigned integers, or to the bits of a scalar.
        A pointer can access only the elements of its own array.

        Raises:
            Error: A thread faults. No array is then changed.
        """
        if min(grid) == 0:
            return
        check_grid(grid, MAX_GRID)
        scalars = {name: value for name, value in arguments.items() if isinstance(value, int)}
        views = {
            name: TensorView(name, value) for name, value in arguments.items() if not isinstance(value, int)
        }
        signature = tuple(
            (name, views[name].pointer % ALIGNMENT if name in views else None) for name in arguments
        )
        with self._lock:
            if signature not in self._translations:
                self._translations[signature] = _Translation(self._load_program, signature)
            warning = self._translations[signature].run_launch(grid, views, scalars, threads)
        if warning:
            warnings.warn(warning, OpenValueWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def _build_cache_key(program: LoadedProgram) -> str | None:
    """Return all that the translation of `program` depends on, or None if that includes a custom spec."""
    if program.clauses.get_by_kind("spec"):
        return None
    clauses = [str(clause) for clause in program.clauses.all]
    return repr(
        (
            compute_package_hash(),
            np.__version__,
            program.frontend_result.source.text,
            clauses,
            program.code.launch,
        )
    )


class _Translation:
    """The kernel of `load_program`, translated for all launches with `signature`."""

    def __init__(self, load_program: ProgramLoader, signature: _Signature) -> None:
        remainders = {name: remainder for name, remainder in signature if remainder is not None}
        windows = {name: build_window(name, index) for index, name in enumerate(remainders)}
        values = {name: window.region.address + remainders[name] for name, window in windows.items()}
        program = load_program(
            {"launch": "grid=1", "set": [f"{name} = {values.get(name, 0)}" for name, _ in signature]}
        )
        assert program.code.launch
        self._launch, self._views = program.code.launch, dict[str, TensorView]()
        self._scalars: dict[str, RegisterSlice] = {
            name: program.code.resolve_storage(
                program.frontend_result.resolve_storage_name(name), program.source.get_location(1)
            )
            for name, _ in signature
            if name not in windows
        }
        registers = [field.register for storage in self._scalars.values() for field in storage.fields]
        bindings = copy.copy(program.bindings)
        bindings.layout = self._layout = TensorLayout(
            program.code.regions, list(windows.values()), registers, self._describe_distance
        )
        # Triton lets all lanes store the result of a reduction, in whose last bit they can differ.
        self._runner = LaunchRunner(
            bindings, "detect", merges_warp_stores=True, cache_key=_build_cache_key(program)
        )

    def _describe_distance(self, region: Region, distance: int) -> str:
        view = self._views[region.name]
        return view.describe_access(distance - view.pointer % ALIGNMENT)

    def run_launch(
        self, grid: Dimensions, views: dict[str, TensorView], scalars: Mapping[str, int], threads: int | None
    ) -> str | None:
        """Run `grid`, and return a warning if a result depends on an unspecified value."""
        values: dict[Register, int] = dict(zip(GRID_SIZES, grid, strict=True))
        for name, storage in self._scalars.items():
            for field, bit_offset in storage.iter_field_offsets():
                bits = (scalars[name] >> bit_offset) % (1 << field.width) << field.low_bit
                values[field.register] = values.get(field.register, 0) | bits
        arguments = TensorArguments(self._layout, replace(self._launch, grid=grid), [*views.values()], values)
        self._views = views
        try:
            state = self._runner.run_launch(arguments, math.prod(grid), threads=threads)
        finally:
            self._views = {}
        assert isinstance(state.memory, TensorMemory)
        state.memory.commit_stores()
        return _find_warning(state, state.memory)


def _find_warning(state: LaunchState, memory: TensorMemory) -> str | None:
    labels = memory.list_tainted_elements()
    if not labels and not state.row_flags[0]:
        return None
    is_tainted = labels or state.row_flags[0] & records.TAINTED_ROW
    sources = state.list_order_sources() + (state.stepper.code.list_taint_sources(()) if is_tainted else [])
    subject = "the results" if state.row_flags[0] else ", ".join(f"`{label}`" for label in labels)
    return format_taint_warning(subject, list(dict.fromkeys(sources)))
