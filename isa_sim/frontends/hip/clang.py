"""Compiles HIP, C++ or C to AMDGPU assembly with hipcc, amdclang++ or clang."""

import re
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from isa_sim import dialects
from isa_sim.dialects.base import AssemblyRequest, Dialect
from isa_sim.frontends.base import FrontendInput, FrontendResult
from isa_sim.frontends.compilers import debug_signature, process
from isa_sim.frontends.compilers.compiled_asm import PreprocessedSource
from isa_sim.frontends.compilers.functions import FunctionIndex
from isa_sim.frontends.compilers.line_table import CompiledSource
from isa_sim.frontends.compilers.result import CompilerResult
from isa_sim.frontends.hip import diagnostics, entry_wrapper
from isa_sim.frontends.hip.conventions import Convention, WrapperConvention
from isa_sim.frontends.hip.entry_wrapper import PROBE_SYMBOL, WRAPPER_SYMBOL
from isa_sim.frontends.hip.implicit_arguments import iterate_implicit_buffers
from isa_sim.frontends.hip.toolchain import INCLUDE_DIRECTORY, Compiler, iterate_compilers
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.memory import Region
from isa_sim.machine.signature import Signature
from isa_sim.support.errors import Error, format_suggestion

_ENTRY_POINTER = re.compile(r"^isa_sim_entry:\s*\.quad\s+([\w$.]+)", re.MULTILINE)
_MANGLED_NAME = re.compile(r"_Z\w+")
_PROBE_NOTE = re.compile(rf"from (?:kernel {PROBE_SYMBOL}|\d+ kernels)")
_STANDARD_HEADERS = ("new", "cmath", "cstring", "algorithm")
_STANDARD_INCLUDE = re.compile(r"#\s*include\s*<(\w+|(?:std\w+|math|string)\.h)>")
_DEBUG_FLAGS = ("-g", "-gdwarf-2", "-fstandalone-debug", "-mllvm", "-dwarf-inlined-strings=Enable")
_COMPILER_OUTPUT_HINT = "Pass the output of `clang -S`, or select an asm statement with `--entry LINE`."


@dataclass(kw_only=True)
class _ClangResult(CompilerResult):
    """The assembly of a source file, and the convention that maps `arg0` and `ret` to its registers."""

    convention: Convention
    regions: list[Region]  # which `set_clauses` point to

    def assemble_code(self, dialect: Dialect, request: AssemblyRequest) -> AssembledCode:
        try:
            code = super().assemble_code(dialect, self.convention.adapt_request(request))
        except Error as error:
            diagnostics.explain_missing_function(error)
            raise
        code.resolve_storage = self.convention.wrap_resolver(code.resolve_storage)
        code.regions += self.regions
        code.notes = [_PROBE_NOTE.sub("from the compiler flags", note) for note in code.notes]
        return code


class _CompilerFailure(Exception):
    """The compiler exited with an error, and printed `output`."""

    def __init__(self, output: str) -> None:
        self.output = output


class _Compilation:
    """Compiles the function `entry` of one source file with `compiler`."""

    def __init__(
        self,
        frontend_input: FrontendInput,
        functions: FunctionIndex,
        entry: SourceFragment,
        compiler: Compiler,
    ) -> None:
        self._input, self._functions, self._entry, self._compiler = frontend_input, functions, entry, compiler
        self._is_c = _is_c_source(frontend_input)
        self._features = dialects.get_bundled_catalog("amd").get_target_features(frontend_input.target)
        self._flags = process.list_user_flags(frontend_input, compiler.name)
        self._wave_size = 64 if "-mwavefrontsize64" in self._flags else self._features["wave"]
        self._hidden_names: set[str] = set()  # the names of the prelude that the source defines itself
        self._forces_device = False  # whether functions without a specifier are compiled for the device

    def build_result(self, is_kernel: bool) -> FrontendResult:
        """Compile the entry. `is_kernel` is a guess, and omits the wrapper."""
        entry, source = self._entry, self._input.source
        suffix = self._build_suffix(is_kernel)
        text = self._compile_assembly(suffix)
        pointer = _ENTRY_POINTER.search(text)
        if not pointer or f"\n{pointer[1]}:" not in text:
            if self._force_device():
                return self.build_result(is_kernel)
            message = f"the entry `{entry.text}` is not a kernel or a device function that the source defines"
            raise Error(message, entry.location)
        symbol, convention = pointer[1], Convention()
        if f".amdhsa_kernel {symbol}\n" not in text and not _MANGLED_NAME.fullmatch(entry.text):
            if is_kernel:
                return self.build_result(is_kernel=False)
            symbol, convention = (
                WRAPPER_SYMBOL,
                WrapperConvention.from_assembly(text, entry.text, entry.location),
            )
        text = entry_wrapper.expand_word_markers(text, self._features["gen"] < 10)
        has_asm = re.search(r";;#ASMSTART(?!\s*(; isa_sim_size \w+\s*)?;;#ASMEND)", text)
        needs_buffers = symbol == WRAPPER_SYMBOL and not self._input.clauses.find_body("launch")
        buffers = list(iterate_implicit_buffers(text, self._input.storage_names)) if needs_buffers else []
        return _ClangResult(
            CompiledSource(text, source),
            replace(entry, text=symbol),
            entry.text,
            dialect_name="amd",
            notes=[f"as compiled by {self._compiler.name}", *process.describe_user_flags(self._input)],
            preprocessed=PreprocessedSource(self._run_compiler(suffix, "-E"), "hip_runtime.h")
            if has_asm
            else None,
            clauses=self._input.clauses,
            entry_location=self._functions.locate_function(entry.text),
            convention=convention,
            set_clauses=[clause for clause, _ in buffers],
            regions=[region for _, region in buffers],
            read_signature=None
            if _MANGLED_NAME.fullmatch(entry.text)
            else partial(self._read_signature, suffix),
        )

    def _read_signature(self, suffix: str) -> Signature | None:
        """Compile the source and `suffix` again, with debugging information."""
        try:
            text = self._run_compiler(suffix, "-S", *_DEBUG_FLAGS)
        except _CompilerFailure as failure:
            raise process.build_unlocated_error(
                self._compiler.name, failure.output, self._input.source
            ) from None
        pointer = _ENTRY_POINTER.search(text)
        return debug_signature.read_signature(text, pointer[1], self._entry.text) if pointer else None

    def _build_suffix(self, is_kernel: bool) -> str:
        """Return the generated text that makes the compiler emit the entry."""
        entry, functions = self._entry.text, self._functions
        if self._is_c:
            if not re.fullmatch(r"[A-Za-z_]\w*", entry):
                raise Error(
                    f"the entry of a C file must be a function name, got `{entry}`", self._entry.location
                )
            dump_flags = ("-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={entry}")
            syntax_trees = self._run_compiler("", "-fsyntax-only", *dump_flags)
            if (types := entry_wrapper.find_c_parameter_types(syntax_trees, entry)) is None:
                message = f"unknown entry `{entry}`: the file declares no function with this name"
                raise Error(message, self._entry.location, format_suggestion(entry, functions.names))
            return entry_wrapper.build_c_wrapper(entry, types, is_kernel)
        if _MANGLED_NAME.fullmatch(entry):  # a mangled name does not state the type of the result
            declaration = f'__attribute__((device)) void isa_sim_mangled() __asm__("{entry}");'
            return entry_wrapper.build_cpp_wrapper(declaration, "isa_sim_mangled", True)
        declarations, function = functions.build_entry_expression(entry)
        return entry_wrapper.build_cpp_wrapper(declarations, function, is_kernel)

    def _compile_assembly(self, suffix: str) -> str:
        """Return the assembly. Compile again after each failure that another configuration avoids."""
        while True:
            try:
                return self._run_compiler(suffix, "-S")
            except _CompilerFailure as failure:
                if not self._adapt_configuration(failure.output):
                    raise

    def _adapt_configuration(self, output: str) -> bool:
        """Change the configuration to avoid the error in `output`. Return False if no change is left."""
        if names := diagnostics.find_prelude_conflicts(output) - self._hidden_names:
            self._hidden_names |= names
        elif diagnostics.lacks_device_library(output) and "-nogpulib" not in self._flags:
            self._flags.append("-nogpulib")  # a reachable call into the library is then an error
        else:
            return diagnostics.is_host_entry(output) and self._force_device()
        return True

    def _force_device(self) -> bool:
        """Treat the source as plain C++ from now on. Return False if it is not, or is so treated already."""
        if self._is_c or self._forces_device or self._input.has_device_function:
            return False
        self._forces_device = True
        return True

    def _build_prefix(self) -> str:
        """Return the header that precedes the source and the files that `-include` flags name."""
        definitions = process.format_definitions(self._input)
        if self._is_c:
            return definitions
        if self._compiler.has_rocm:
            lines = [definitions, "#include <hip/hip_runtime.h>"]
        else:
            names = sorted(self._hidden_names)
            lines = [f"#define ISA_SIM_WAVE_SIZE {self._wave_size}"]
            lines += [f"#define {name} isa_sim_hidden_{name}" for name in names]
            lines += [f'#include "{INCLUDE_DIRECTORY / "prelude.h"}"', *(f"#undef {name}" for name in names)]
            lines.append(definitions)
        if self._forces_device:  # The standard headers do not compile under the pragma, so they precede it.
            headers = [*_STANDARD_HEADERS, *_STANDARD_INCLUDE.findall(self._input.text_without_comments)]
            lines += [f"#if __has_include(<{name}>)\n#include <{name}>\n#endif" for name in headers]
            lines.append("#pragma clang force_cuda_host_device begin")
        return "\n".join([*lines, ""])

    def _run_compiler(self, suffix: str, *action_flags: str) -> str:
        """Compile the source and `suffix`, and return the standard output. Raise `_CompilerFailure`."""
        suffix = "#pragma clang force_cuda_host_device end\n" * self._forces_device + suffix
        with tempfile.TemporaryDirectory() as build_directory:
            input_path = Path(build_directory, process.GENERATED_FILE_NAME)
            input_path.write_text(process.build_translation_unit("", self._input, suffix), "utf-8", "replace")
            (prefix_path := Path(build_directory, "isa_sim_prefix.h")).write_text(
                self._build_prefix(), "utf-8", "replace"
            )
            command = self._compiler.build_command(self._input.target, self._is_c)
            command += ["-include", str(prefix_path), *self._flags, *action_flags, str(input_path), "-o", "-"]
            completed = process.run_compiler(command, self._input)
        if completed.returncode:
            raise _CompilerFailure(completed.stderr or completed.stdout)
        return completed.stdout


def _is_c_source(frontend_input: FrontendInput) -> bool:
    return frontend_input.source.name.endswith(".c") and not frontend_input.has_device_function


def compile_hip(frontend_input: FrontendInput) -> FrontendResult:
    """Compile the source of `frontend_input` with the first compiler that supports its target."""
    source = frontend_input.source
    process.require_directory(frontend_input, "HIP", "clang", _COMPILER_OUTPUT_HINT)
    user_flags = process.list_user_flags(frontend_input, "clang")
    if not (compilers := list(iterate_compilers(user_flags, _is_c_source(frontend_input)))):
        message = "cannot compile HIP: there is no hipcc, amdclang++ or clang on the PATH"
        raise Error(message, source.get_location(1), _COMPILER_OUTPUT_HINT)
    functions = FunctionIndex(source)
    if not (entry := frontend_input.entry or functions.find_default_entry(needs_specifier=False)):
        hint = "Specify a function with `--entry`."
        raise Error("`entry` is required: no function was found in the source", source.get_location(1), hint)
    for compiler in compilers:
        try:
            return _Compilation(frontend_input, functions, entry, compiler).build_result(
                functions.is_kernel(entry.text)
            )
        except _CompilerFailure as failure:
            output = failure.output
            if not diagnostics.is_unsupported_target(output):
                raise diagnostics.build_error(output, compiler, source, entry, functions.names) from None
    names = ", ".join(compiler.name for compiler in compilers)
    message = f"cannot compile for {frontend_input.target}: no compiler on the PATH ({names}) supports it"
    raise Error(message, source.get_location(1), f"Install clang 22 or a later version.\n{output.strip()}")
