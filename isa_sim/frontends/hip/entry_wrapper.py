"""Generates the function that calls the entry.

clang's calling convention depends on the types: it extends narrow integers, splits structs and vectors of
`char`, and passes large or non-trivial values through memory. The wrapper instead takes and returns the
object representation of each value, padded to whole 32-bit words, and the entry is inlined into it.
"""

import json
import re
from collections.abc import Sequence

from isa_sim.frontends.hip.toolchain import INCLUDE_DIRECTORY

WRAPPER_SYMBOL, PROBE_SYMBOL = "isa_sim_wrapper", "isa_sim_probe"
# The words that LLVM passes in VGPRs. The others are in registers such as `%[argument31]` and `%[result32]`.
DIRECT_ARGUMENT_WORDS, DIRECT_RESULT_WORDS, MAX_WORDS = 31, 32, 256
_WORD_MARKER = re.compile(r";;#ASMSTART\s*; isa_sim_(argument|result) (\d+) (v\d+)\s*;;#ASMEND")


def _build_wrapper(specifier: str, call: str, probe_body: str) -> str:
    """Return the wrapper, in the common subset of C and C++, and the probe kernel.

    `call` reads `isa_sim_arguments` and writes `isa_sim_results`. The kernel's descriptor records the MODE
    and the wave size that the compiler flags imply, and its body prints the sizes of the signature.
    """
    inputs = (f"ISA_SIM_READ({index})" for index in range(DIRECT_ARGUMENT_WORDS, MAX_WORDS))
    outputs = (f"ISA_SIM_WRITE({index})" for index in range(DIRECT_RESULT_WORDS, MAX_WORDS))
    macros = {
        "SPECIFIER": specifier,
        "BODY": " ".join([*inputs, call, *outputs]),
        "PROBE_BODY": probe_body,
        "DIRECT_ARGUMENT_WORDS": DIRECT_ARGUMENT_WORDS,
        "DIRECT_RESULT_WORDS": DIRECT_RESULT_WORDS,
    }
    definitions = "".join(f"#define ISA_SIM_{name} {value}\n" for name, value in macros.items())
    return definitions + (INCLUDE_DIRECTORY / "wrapper.h").read_text("utf-8")


def build_cpp_wrapper(declarations: str, function: str, is_kernel: bool) -> str:
    """Return C++ that stores the address of `function` in `isa_sim_entry`, and wraps a device function."""
    lines = [(INCLUDE_DIRECTORY / "signature.h").read_text("utf-8"), "namespace isa_sim_choice {"]
    if function.startswith("(") and not is_kernel:  # only device code can select among device overloads
        declarations += (
            f"\n__attribute__((host, device)) constexpr auto isa_sim_select() {{ return {function}; }}"
        )
        function = "isa_sim_select()"
    lines += [declarations, f"constexpr auto isa_sim_function = {function};"]
    lines.append('extern "C" { __attribute__((device, used)) auto isa_sim_entry = isa_sim_function; }')
    if not is_kernel:
        lines += [
            "using isa_sim_signature = decltype(isa_sim_added::deduce_signature(isa_sim_function));",
            "constexpr unsigned isa_sim_argument_words = isa_sim_signature::argument_words;",
            "constexpr unsigned isa_sim_result_words = isa_sim_signature::result_words;",
            _build_wrapper(
                'extern "C" __attribute__((device))',
                "isa_sim_signature::call_function<isa_sim_function>(isa_sim_arguments, isa_sim_results);",
                "isa_sim_signature::print_sizes();",
            ),
        ]
    return "\n".join([*lines, "}"])


def find_c_parameter_types(syntax_trees: str, name: str) -> list[str] | None:
    """Return the parameter types of the C function `name`, from the output of clang's `-ast-dump=json`."""
    decoder, offset, types = json.JSONDecoder(), 0, None
    while (offset := syntax_trees.find("{", offset)) >= 0:
        tree, offset = decoder.raw_decode(syntax_trees, offset)
        if tree.get("kind") == "FunctionDecl" and tree.get("name") == name:
            types = [
                node["type"]["qualType"] for node in tree.get("inner", ()) if node["kind"] == "ParmVarDecl"
            ]
    return types


def build_c_wrapper(name: str, parameter_types: Sequence[str], is_kernel: bool) -> str:
    """Return C that stores the address of the function `name` in `isa_sim_entry`, and wraps a non-kernel."""
    lines = [f"__attribute__((used)) __typeof__({name}) *isa_sim_entry = {name};"]
    lines.append(f"extern __typeof__({name}) {name};")  # makes a C99 inline definition external
    if is_kernel:
        return "\n".join(lines)
    lines.append((INCLUDE_DIRECTORY / "c_signature.h").read_text("utf-8"))
    types = [f"isa_sim_type{index}" for index in range(len(parameter_types))]
    lines += [
        f"typedef __typeof__((void)0, *(__typeof__({text}) *)0) {alias};"  # without qualifiers
        for text, alias in zip(parameter_types, types, strict=True)
    ]
    offsets = [" + ".join(["0", *(f"ISA_SIM_WORDS({t})" for t in types[:n])]) for n in range(len(types) + 1)]
    call = f"{name}({', '.join(map('ISA_SIM_LOAD({}, {})'.format, types, offsets))})"
    lines.append(
        f"typedef __typeof__({name}({', '.join(f'*({alias} *)0' for alias in types)})) isa_sim_type;"
    )
    lines.append(f"enum {{ isa_sim_argument_words = {offsets[-1]},")
    lines.append("isa_sim_result_words = (ISA_SIM_RESULT_BYTES + 3) / 4 };")
    sizes = ["ISA_SIM_RESULT_BYTES", *(f"ISA_SIM_BYTES({alias})" for alias in types)]
    probe_body = " ".join(f'__asm__ volatile("; isa_sim_size %0" : : "n"({size}));' for size in sizes)
    return "\n".join([*lines, _build_wrapper("", f"ISA_SIM_STORE({call})", probe_body)])


def expand_word_markers(assembly: str, needs_wait_states: bool) -> str:
    """Replace the wrapper's markers by instructions that move the words which VGPRs do not pass.

    The compiler does not know that these are vector instructions, so it has inserted no wait states.
    """

    def build_move(match: re.Match[str]) -> str:
        kind, index, register = match.groups()
        wait = ["s_nop 1"] * needs_wait_states
        if kind == "argument":
            return "\n\t".join([f"v_mov_b32 {register}, %[argument{index}]", *wait])
        return "\n\t".join([*wait, f"v_mov_b32 %[result{index}], {register}"])

    return _WORD_MARKER.sub(build_move, assembly)
