"""`Program` and the functions that create one. The Python API and the command line both use them."""

from __future__ import annotations

import warnings
from dataclasses import fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isa_sim import debugger
from isa_sim.analysis import diagnosis
from isa_sim.backends.kernel_runner import Engine
from isa_sim.claims.clauses import ClauseArguments
from isa_sim.loader import LoadedProgram
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.runtime.executor_selection import ExecutorSelector
from isa_sim.runtime.tensor_storage import to_tensor
from isa_sim.runtime.tensors import find_result_device
from isa_sim.support import bundled_programs
from isa_sim.support.deadline import Undecided, enforce_timeout, get_remaining_seconds
from isa_sim.support.errors import Error, OpenValueWarning
from isa_sim.support.kernel_source import KernelSource, TritonKernel
from isa_sim.support.source import Source
from isa_sim.verifier.options import Options
from isa_sim.verifier.report import Counterexample, Report, build_timeout_report
from isa_sim.verifier.verification import Verification

if TYPE_CHECKING:
    from isa_sim.analysis.error_bounds.report import Bound
    from isa_sim.analysis.synthesis.constants import Solution
    from isa_sim.debugger.session import Session
    from isa_sim.debugger.tracing import Trace


class Program(LoadedProgram):
    """An assembled program with its clauses. Create one with `load` or `assemble`.

    Attributes:
        name: The path or bundled name that the program was loaded from.
        text: The source text.
        target: The target device, such as `sm_90`.
    """

    def __repr__(self) -> str:
        return f"<isa_sim.Program {self.name} for {self.target}>"

    @cached_property
    def executor(self) -> ExecutorSelector:
        """The executor of `run`. Creating it warns once about each hazard in the code."""
        hazards = [(hazard.location, hazard.message) for hazard in self.frontend_result.hazards]
        defects = [*hazards, *self.code.warnings]
        for text in dict.fromkeys(f"{location}: {message}" for location, message in defects):
            warnings.warn(text, OpenValueWarning, 5)
        return ExecutorSelector(self.bindings)

    @use_default_float_mode
    def run(
        self, /, *, engine: Engine | None = None, threads: int | None = None, **inputs: object
    ) -> dict[str, Any]:
        """Execute the program once for each row of the input arrays.

        Args:
            engine: `"interpreter"` or `"fused"`. The default is the one with the lower estimated cost.
            threads: The number of threads. The default is the number of cores.
            **inputs: An array or a PyTorch tensor for each input port, whose first axis is the row. A program
                with a launch also accepts the buffers of one launch, with no such axis.

        Returns:
            An array for each output port, by port name, with one row for each input row. If any input is a
            tensor, the outputs are tensors on its device.

        Raises:
            Error: An input is missing or has the wrong type or shape, or the program faults.

        Warns:
            OpenValueWarning: An output depends on an unspecified value.
        """
        outputs = self.executor.run_program(inputs, engine, Options(threads=threads).threads)
        if (device := find_result_device(inputs.values())) is None:
            return outputs
        return {
            port.name: to_tensor(outputs[port.name], port.format, device) for port in self.bindings.outputs
        }

    @use_default_float_mode
    def verify(self, **options: Any) -> Report:
        """Prove or refute the program's claim.

        Args:
            **options: `method` is `"auto"`, `"sweep"` or `"solver"`. `threads` is the number of threads, and
                `timeout` is in seconds. Long sweeps run on `device` (`"cpu"` or `"cuda"`) or on the Dask
                cluster at the address `scheduler`, and call `progress(swept_count, total_count)`.

        Returns:
            A report whose verdict is `proved`, `refuted` or `undecided`. It is true only if `proved`.

        Raises:
            Error: An option or the claim is invalid, or the program has no claim.
        """
        parsed_options = Options.from_keywords(options)
        with enforce_timeout(parsed_options.total_timeout_seconds):
            verification = Verification(self.name, self.bindings, parsed_options)
            report = diagnosis.attach_diagnosis(verification, verification.verify_claim())
            return debugger.annotate_report(
                self, report, min(parsed_options.explanation_timeout_seconds, get_remaining_seconds())
            )

    @use_default_float_mode
    def trace(self, /, **inputs: Any) -> Trace:
        """Execute the program once, and record what each instruction reads and writes.

        Args:
            **inputs: A value for each input port; an omitted port gets a default value. `lane` selects the
                lane or row to show, and `block` and `thread` the thread of a launch, as flat indices or
                coordinates. `open` maps unspecified values to their bits, `counterexample` supplies all of
                these from a report, and `steps` is the maximum number of steps to show.

        Returns:
            The trace, which is a sequence of step records.

        Raises:
            Error: A keyword is unknown, or its value is invalid.
        """
        return debugger.trace_program(self, **inputs)

    @use_default_float_mode
    def debug(self, /, **inputs: Any) -> Session:
        """Start a debugging session.

        Args:
            **inputs: The same keywords as for `trace`, except `steps`.

        Returns:
            The session, paused before the first instruction.

        Raises:
            Error: A keyword is unknown, or its value is invalid.
        """
        return debugger.start_session(self, **inputs)


def load(path_or_name: str | PathLike[str] | TritonKernel, /, **clauses: Any) -> Program:
    """Load a program from a file, from the bundled programs or from a Triton kernel.

    Args:
        path_or_name: A file path, or the name of a bundled program; an existing file takes precedence. A
            Triton kernel is `"FILE.py::KERNEL"`, which imports the file, or the `@triton.jit` object.
        **clauses: Additional clauses by kind, each a string or a list of strings. Write `in_` for `in`.
            `compiler_flags` is a list of arguments for the compiler of a CUDA, HIP, C++ or C file. `define`
            and `set` can also be dictionaries.

    Returns:
        The assembled program.

    Raises:
        Error: The file cannot be read, or the program or a clause is invalid.
    """
    if callable(path_or_name) or hasattr(path_or_name, "fn"):
        kernel_source = KernelSource.from_kernel(path_or_name)
        return Program(kernel_source, clauses, kernel_source.path.parent)
    source, directory = bundled_programs.read_program(str(path_or_name))
    return Program(source, clauses, directory)


def assemble(text: str, /, **clauses: str | list[str] | None) -> Program:
    """Create a program from source text.

    Args:
        text: The source text. Relative paths in its clauses start at the working directory.
        **clauses: Additional clauses, as for `load`.

    Returns:
        The assembled program.

    Raises:
        Error: `text` is not a string, or the program or a clause is invalid.
    """
    if not isinstance(text, str):
        raise Error(f"`text` must be the program's text as a string, got {type(text).__name__}")
    return Program(Source("<text>", text), clauses, Path())


ProgramLike = Program | str | PathLike[str] | TritonKernel


def resolve_program(program: ProgramLike, clauses: dict[str, Any]) -> Program:
    """Return `program`, or load it with `clauses` if it is source text, a path or a bundled name."""
    if isinstance(program, Program):
        if clauses:
            raise Error(
                f"unknown option `{next(iter(clauses))}`: clauses cannot be added to a loaded `Program`"
            )
        return program
    is_text = isinstance(program, str) and ("\n" in program or ";" in program)
    return assemble(str(program), **clauses) if is_text else load(program, **clauses)


def pop_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `Program.verify` from `keywords`, and return them."""
    return {field.name: keywords.pop(field.name) for field in fields(Options) if field.name in keywords}


@use_default_float_mode
def bound(program: ProgramLike, /, *, maximize: str, **keywords: Any) -> Bound:
    """Find the greatest value of a claim expression over the inputs that the assumptions allow.

    Args:
        program: A `Program`, source text, a path or the name of a bundled program. Its `assume` and `let`
            clauses apply, and its `expect` and `refute` clauses are ignored.
        maximize: The expression. With the implicit index `i` or a `for`, every element is maximized.
        **keywords: Options of `Program.verify`, and clauses unless `program` is a `Program`.

    Returns:
        A report with the attained bound `lower`, its `inputs` and the proved bound `upper`. Its verdict is
        `proved` if the bounds meet, `refuted` if the program can fault, and otherwise `undecided`.

    Raises:
        Error: The program, a clause or an option is invalid, the assumptions are unsatisfiable, or
            `maximize` is invalid, or is undefined or NaN for an allowed input.
    """
    from isa_sim.analysis.error_bounds.driver import find_bound
    from isa_sim.debugger.counterexample_slice import build_debug_command

    options = Options(**pop_options(keywords))
    is_claim_text = isinstance(maximize, str) and maximize.strip() and not isinstance(program, Program)
    loaded = resolve_program(program, keywords | ({"maximize": maximize} if is_claim_text else {}))
    with enforce_timeout(options.total_timeout_seconds):
        report = find_bound(loaded, maximize, options)

    def attach_command(example: Counterexample | None) -> Counterexample | None:
        return example and replace(example, debug_command=build_debug_command(loaded, example))

    return replace(
        report,
        worst_input=attach_command(report.worst_input),
        counterexample=attach_command(report.counterexample),
    )


@use_default_float_mode
def solve(
    program: str | PathLike[str],
    /,
    *,
    threads: int | None = None,
    timeout: float | None = None,
    **clauses: str | list[str] | None,
) -> Solution:
    """Find a constant for each `??` hole of a program such that its claim is proved.

    Args:
        program: Source text that contains `??`, or the path of such a file.
        threads: The number of threads. The default is the number of cores.
        timeout: The timeout in seconds. The default is 60.
        **clauses: Additional clauses, as for `load`.

    Returns:
        A report with the constants and the completed text. Its verdict is `refuted` if no constants exist.

    Raises:
        Error: The program, a clause or an option is invalid, or the program has no hole.
    """
    if isinstance(program, str) and ("??" in program or "\n" in program):
        source, directory = Source("<text>", program), Path()
    else:
        source, directory = bundled_programs.read_program(str(program))
    return solve_source(source, clauses, directory, Options(threads=threads, timeout=timeout))


def solve_source(
    source: Source, extra_clauses: ClauseArguments, directory: Path, options: Options
) -> Solution:
    """Solve the holes of `source`, and return an `undecided` report if the timeout in `options` expires."""
    from isa_sim.analysis.synthesis.constants import Solution, solve_holes

    try:
        with enforce_timeout(options.total_timeout_seconds):
            return solve_holes(source, extra_clauses, directory, options, Program)
    except Undecided:
        return Solution(**vars(build_timeout_report(source.name, options.total_timeout_seconds)))
