"""Compiles CUDA to PTX with nvcc."""

import re
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from isa_sim.frontends.base import FrontendInput, FrontendResult
from isa_sim.frontends.compilers import debug_signature, process, torch_headers
from isa_sim.frontends.compilers.compiled_asm import PreprocessedSource
from isa_sim.frontends.compilers.functions import ENTRY_HINT, FunctionIndex
from isa_sim.frontends.compilers.line_table import FUNCTION_DIRECTIVE, CompiledSource
from isa_sim.frontends.compilers.process import GENERATED_FILE_NAME, USER_FILE_NAME
from isa_sim.frontends.compilers.result import CompilerResult
from isa_sim.frontends.cuda.ptx_cache import run_nvcc_cached
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.signature import Signature
from isa_sim.support.errors import Error
from isa_sim.support.source import Source

# With -rdc, nvcc emits a device function even if no kernel calls it.
_NVCC_FLAGS = ("-ptx", "-rdc=true", "--expt-relaxed-constexpr", "-w")
_ENTRY_POINTER = re.compile(r"isa_sim_entry\w*\s*=\s*([\w$]+)")
_USER_INCLUDE = re.compile(rf"from \S*{re.escape(USER_FILE_NAME)}:(\d+)")
_NVCC_DIAGNOSTIC = re.compile(r"^(.+?)(?:\((\d+)\)|:(\d+):\d+): (?:\w+ )?error[^:\n]*: (.*)", re.MULTILINE)


def compile_cuda(frontend_input: FrontendInput) -> FrontendResult:
    """Compile the source of `frontend_input` to PTX that contains its entry function."""
    source = frontend_input.source
    hint = "Pass the output of `nvcc -ptx`, or select an asm statement with `--entry LINE`."
    process.require_directory(frontend_input, "CUDA", "nvcc", hint)
    if (nvcc := shutil.which("nvcc")) is None:
        raise Error("cannot compile CUDA: there is no nvcc on the PATH", source.get_location(1), hint)
    functions = FunctionIndex(source)
    entry = frontend_input.entry or functions.find_default_entry()
    is_mangled = entry is not None and entry.text.startswith("_Z")
    reference = _build_entry_reference(functions, entry.text) if entry and not is_mangled else ""
    ptx, preprocessed_text = _run_nvcc(nvcc, frontend_input, entry, reference, "-lineinfo")
    preprocessed = PreprocessedSource(preprocessed_text, "cuda_runtime.h")
    read_signature = (
        partial(_read_signature, nvcc, frontend_input, functions, entry) if entry and reference else None
    )
    entry_name = entry.text if entry else None
    if entry and not is_mangled:
        if not (pointer := _ENTRY_POINTER.search(ptx.text)):
            raise Error(f"the entry `{entry.text}` is not a kernel or a device function", entry.location)
        entry = replace(entry, text=pointer[1])
    if not FUNCTION_DIRECTIVE.search(ptx.text):
        raise Error("nvcc emitted no function", source.get_location(1), "Specify a function with `--entry`.")
    return CompilerResult(
        ptx,
        entry,
        entry_name,
        dialect_name="ptx",
        notes=process.describe_user_flags(frontend_input),
        preprocessed=preprocessed,
        clauses=frontend_input.clauses,
        read_signature=read_signature,
    )


def _run_nvcc(
    nvcc: str, frontend_input: FrontendInput, entry: SourceFragment | None, suffix: str, debug_flag: str
) -> tuple[CompiledSource, str]:
    """Compile the source and the generated `suffix`. Return the PTX and the preprocessed text."""
    source = frontend_input.source
    text = process.build_translation_unit(process.format_definitions(frontend_input), frontend_input, suffix)
    with tempfile.TemporaryDirectory() as build_directory:
        input_path, ptx_path = Path(build_directory, GENERATED_FILE_NAME), Path(build_directory, "out.ptx")
        input_path.write_text(text, "utf-8", "replace")
        command = [nvcc, *_NVCC_FLAGS, debug_flag, f"-arch={frontend_input.target}"]
        user_flags = process.list_user_flags(frontend_input, "nvcc")
        if not any(flag.startswith(("-std", "--std")) for flag in user_flags):
            command.append("-std=c++20")
        command += user_flags
        command += [str(input_path), "-o", str(ptx_path), "--keep", "--keep-dir", build_directory]
        if torch_headers.find_torch_directory(user_flags):
            completed = run_nvcc_cached(command, input_path, ptx_path, frontend_input)
        else:
            completed = process.run_compiler(command, frontend_input)
        ptx = CompiledSource(Source.from_file(ptx_path).text if ptx_path.exists() else "", source)
        preprocessed_path = input_path.with_suffix(".cpp1.ii")
        if completed.returncode or not preprocessed_path.exists():
            raise _build_compile_error(completed.stderr or completed.stdout, source, ptx, entry)
        return ptx, preprocessed_path.read_text("utf-8", "replace")


def _read_signature(
    nvcc: str, frontend_input: FrontendInput, functions: FunctionIndex, entry: SourceFragment
) -> Signature | None:
    """Compile the function `entry` again, with debugging information and without a wrapper."""
    reference = _build_entry_reference(functions, entry.text, needs_wrapper=False)
    reference += "\n" + Path(__file__).with_name("signature_types.cuh").read_text("utf-8")
    text = _run_nvcc(nvcc, frontend_input, entry, reference, "-G")[0].text
    pointer = _ENTRY_POINTER.search(text)
    return debug_signature.read_signature(text, pointer[1], entry.text) if pointer else None


def _build_entry_reference(functions: FunctionIndex, entry: str, needs_wrapper: bool = True) -> str:
    """Return C++ that stores the address of the function `entry` in the variable `isa_sim_entry`.

    nvcc emits a function whose address is taken, even if it is inline, static or a template.
    """
    declarations, function = functions.build_entry_expression(entry)
    pointer = (
        function
        if functions.is_kernel(entry) or not needs_wrapper
        else f"isa_sim_added::select_entry<({function})>({function})"
    )
    return "\n".join(
        [
            Path(__file__).with_name("by_value.cuh").read_text("utf-8"),
            "namespace isa_sim_choice {",
            declarations,
            f"__device__ auto isa_sim_entry = {pointer};",
            "}",
        ]
    )


def _build_compile_error(output: str, source: Source, ptx: Source, entry: SourceFragment | None) -> Error:
    """Convert the first diagnostic in nvcc's `output` to an error located in `source`, `ptx` or `entry`."""
    if ptx.text and (
        ptxas_error := re.search(r"^ptxas .*, line (\d+); (?:error|fatal) *: (.*)", output, re.MULTILINE)
    ):
        return Error(f"ptxas: {ptxas_error[2]}", ptx.get_location(int(ptxas_error[1])))
    diagnostic = _NVCC_DIAGNOSTIC.search(output)
    is_missing_header = diagnostic and "No such file" in diagnostic[4]
    hint = (
        torch_headers.format_missing_header_hint(diagnostic[4]) if diagnostic and is_missing_header else None
    )
    if diagnostic and diagnostic[1].endswith(USER_FILE_NAME):
        return Error(f"nvcc: {diagnostic[4]}", source.get_location(int(diagnostic[2] or diagnostic[3])), hint)
    if diagnostic and diagnostic[1].endswith(GENERATED_FILE_NAME) and entry:
        message = f"nvcc cannot resolve the entry `{entry.text}` to one function: {diagnostic[4]}"
        return Error(message, entry.location, ENTRY_HINT)
    if diagnostic and hint and (include := _USER_INCLUDE.search(output)):
        return Error(f"nvcc: {diagnostic[1]}: {diagnostic[4]}", source.get_location(int(include[1])), hint)
    return process.build_unlocated_error("nvcc", output, source)
