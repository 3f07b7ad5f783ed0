"""Runs device checks in a process pool, because compiling a kernel takes far longer than running it."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from isa_sim.backends.process_pool import map_in_processes
from isa_sim.hardware import launch_check, recording
from isa_sim.hardware.cuda_check import CudaCheck, get_incompatibility_reason
from isa_sim.hardware.form_programs import CheckJob
from isa_sim.hardware.output_comparison import CheckResult, RecordedRows
from isa_sim.hardware.test_vectors import generate_edge_case_inputs
from isa_sim.loader import LoadedProgram
from isa_sim.support.errors import Error
from isa_sim.support.kernel_source import KernelSource
from isa_sim.support.source import Source

# The result with the program and the rows to record, or an error message.
JobResult = tuple[CheckResult, tuple[CheckJob, RecordedRows] | None] | str
_MIN_JOBS_PER_PROCESS = 8


def _run_check_job(exhaustive_bits: int, job: CheckJob) -> JobResult:
    try:
        source = (
            KernelSource(job.name, job.text, job.kernel_name)
            if job.kernel_name
            else Source(job.name, job.text)
        )
        program = LoadedProgram(source, job.clauses, None if job.directory is None else Path(job.directory))
        if program.dialect.name != "ptx":
            is_fragment = program.dialect.name == "amd" and not program.code.launch
            hint = "; --hip writes a check for an AMD GPU" * is_fragment
            return CheckResult(job.name, skip_reason=f"an NVIDIA GPU cannot run {program.target}{hint}"), None
        if reason := get_incompatibility_reason(program.target):
            return CheckResult(job.name, skip_reason=reason), None
        if program.code.launch:
            result, rows = launch_check.check_launch(program)
            return result, (recording.build_replayable_job(job, program), rows)
        check, inputs = CudaCheck(program), generate_edge_case_inputs(program.bindings, recording.ROW_COUNT)
        arrays = [*inputs, *check.run_on_device(inputs, recording.ROW_COUNT)]
        result = check.compare_with_emulator(exhaustive_bits)
        if result.mismatch_count:
            result.is_caused_by_optimizer = (
                not CudaCheck(program, optimize=False).compare_with_emulator(exhaustive_bits).mismatch_count
            )
        return result, (job, RecordedRows(recording.ROW_COUNT, [array.tobytes() for array in arrays]))
    except Error as error:
        return str(error) if error.location else f"{job.name}: {error}"


def run_check_jobs(jobs: Sequence[CheckJob], exhaustive_bits: int, max_processes: int) -> Iterator[JobResult]:
    """Yield the result of each of `jobs` in order, using at most `max_processes` worker processes."""
    run_job = partial(_run_check_job, exhaustive_bits)
    process_count = min(max_processes, len(jobs) // _MIN_JOBS_PER_PROCESS)
    return map_in_processes(run_job, jobs, process_count) if process_count > 1 else map(run_job, jobs)
