"""Saves a device's inputs and outputs to a file, and replays the comparison without the device.

The file is an .npz. `index` holds JSON: `version`, `chip`, and for each program its `name`, `text`,
`clauses`, `rows` and the `offsets` of its ports' arrays within `bytes`. Equal arrays are stored once.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from isa_sim.backends.kernel_runner import Array
from isa_sim.hardware import ptx_wrapper
from isa_sim.hardware.form_programs import CheckJob
from isa_sim.hardware.launch_check import EmulatedLaunches
from isa_sim.hardware.output_comparison import CheckResult, RecordedRows, compare_outputs
from isa_sim.loader import LoadedProgram
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.inputs import get_row_layout
from isa_sim.support import limits
from isa_sim.support.errors import Error
from isa_sim.support.source import Source

ROW_COUNT = 128  # of a program without a launch
_FILE_DIRECTORY = re.compile(r'(\.file\s+\d+\s+")[^"\n]*/')  # a recording omits local directories
_EXECUTED_CLAUSES = ("target", "launch", "in", "out", "set", "let", "format", "allow")


class _RecordedProgram(BaseModel):
    """One program of a recording. The field names are the JSON keys of the file format."""

    name: str
    text: str
    clauses: dict[str, list[str] | None]
    rows: int
    offsets: list[int]  # the byte offset of each input array, then of each output array


class _RecordingIndex(BaseModel):
    """The JSON index of a recording."""

    version: Literal[1]
    chip: str
    programs: list[_RecordedProgram]


def build_replayable_job(job: CheckJob, program: LoadedProgram) -> CheckJob:
    """Return `job`, or if loading it runs a compiler, that output with the clauses of `program`."""
    compiled = program.frontend_result
    if not compiled.dialect_name:
        return job
    clauses: dict[str, list[str] | None] = {
        kind: [clause.body.text for clause in program.clauses.get_by_kind(kind)] for kind in _EXECUTED_CLAUSES
    }
    return CheckJob(
        job.name,
        _FILE_DIRECTORY.sub(r"\1", compiled.source.text),
        clauses | {"entry": [compiled.entry.text] if compiled.entry else None},
    )


def save_recording(path: Path, device_name: str, job_rows: Sequence[tuple[CheckJob, RecordedRows]]) -> None:
    """Write `job_rows`, each job with its input and output arrays, to `path`."""
    offsets: dict[bytes, int] = {}
    programs, size = [], 0
    for job, (row_count, arrays) in job_rows:
        for array in arrays:
            if array not in offsets:
                offsets[array], size = size, size + len(array)
        array_offsets = [offsets[array] for array in arrays]
        programs.append(
            _RecordedProgram(
                name=job.name, text=job.text, clauses=job.clauses, rows=row_count, offsets=array_offsets
            )
        )
    index = _RecordingIndex(version=1, chip=device_name, programs=programs).model_dump_json().encode()
    with path.open("wb") as file:
        np.savez_compressed(
            file, index=np.frombuffer(index, np.uint8), bytes=np.frombuffer(b"".join(offsets), np.uint8)
        )


def _load_recording(path: Path) -> tuple[_RecordingIndex, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_limit(
                sum(member.file_size for member in archive.infolist()),
                limits.MAX_RECORDING_BYTES,
                "bytes in a recording",
            )
        with np.load(path, allow_pickle=False) as arrays:
            index = _RecordingIndex.model_validate_json(arrays["index"].tobytes())
            return index, arrays["bytes"].view(np.uint8).ravel()
    except (OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise Error(
            f"{path} is not a recording in format version 1", hint=str(error).splitlines()[0]
        ) from None


def replay_recording(path: Path, program_slice: slice = slice(None)) -> Iterator[CheckResult]:
    """Compare the emulator with the outputs recorded at `path`, for the programs in `program_slice`."""
    index, data = _load_recording(path)
    for recorded in index.programs[program_slice]:
        program = LoadedProgram(Source(recorded.name, recorded.text), recorded.clauses)
        bindings, arrays = program.bindings, []
        for port, offset in zip([*bindings.inputs, *bindings.outputs], recorded.offsets, strict=False):
            port_bytes = data[offset:][: recorded.rows * get_row_layout(port).byte_count]
            if (
                recorded.rows > 0
                and offset >= 0
                and len(port_bytes) == recorded.rows * get_row_layout(port).byte_count
            ):
                arrays.append(
                    port_bytes.view(get_storage(port.format).dtype).reshape(recorded.rows, *port.shape)
                )
        if len(arrays) != len(bindings.ports):
            raise Error(f"{path} is corrupt: the array sizes of {recorded.name} do not match its ports")
        inputs, outputs = arrays[: len(bindings.inputs)], arrays[len(bindings.inputs) :]
        if program.code.launch:
            emulated = EmulatedLaunches(program, inputs, recorded.rows)
            yield emulated.compare_outputs([array[emulated.rows] for array in outputs])[0]
        else:
            expected = ptx_wrapper.build_harness(program).expected_outputs
            yield compare_outputs(recorded.name, bindings, expected, inputs, outputs)
