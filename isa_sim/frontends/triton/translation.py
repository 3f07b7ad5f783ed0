"""Compiles the kernel of a `KernelSource` for the launch that its clauses describe."""

from typing import Any, NamedTuple

from isa_sim.claims.clauses import COMPILER_FLAG_KIND, Clause
from isa_sim.claims.launch_clause import parse_launch_clause
from isa_sim.frontends.base import FrontendInput
from isa_sim.frontends.compilers.process import require_directory
from isa_sim.frontends.triton.arguments import ArgumentCollector, ClauseArgument
from isa_sim.frontends.triton.compiler import KernelArgument, KernelCompiler
from isa_sim.frontends.triton.importing import import_kernel, locate_exception
from isa_sim.frontends.triton.placeholders import FORMATS_BY_TYPE, BufferArgument, SymbolicArgument
from isa_sim.frontends.triton.result import KernelLayout, TritonResult
from isa_sim.frontends.triton.wrappers import WrapperResult, apply_wrappers
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.errors import Error, locate_errors
from isa_sim.support.kernel_source import KernelSource, list_wrappers
from isa_sim.support.source import Source

_CLAIM_KINDS = ("assume", "expect", "refute")


class _Translation(NamedTuple):
    """What the front end derives from a kernel and its clauses. It can be pickled without Triton."""

    layout: KernelLayout
    notes: list[str]
    set_texts: list[str]  # of the `set` clauses for the scalars that the user's clauses do not initialize
    converted_values: dict[str, str]
    port_storage_names: set[str]


def translate_kernel(frontend_input: FrontendInput) -> TritonResult:
    """Return the assembly text of the kernel that `frontend_input` selects."""
    source, clauses = frontend_input.source, frontend_input.clauses
    assert isinstance(source, KernelSource)
    key = (
        *(str(clause) for clause in clauses.all if clause.kind not in _CLAIM_KINDS),
        *((port.format.name, port.shape) for port in frontend_input.ports),
    )
    if key not in source.translations:
        require_directory(frontend_input, "Triton", "its compiler", "Load it with `isa_sim.load`.")
        source.translations[key] = _compile_launch(frontend_input, source)
    translation: _Translation = source.translations[key]
    return TritonResult.from_layout(
        translation.layout,
        source,
        notes=translation.notes,
        set_clauses=[
            Clause("set", SourceFragment(text, Source("<arguments>", text))) for text in translation.set_texts
        ],
        converted_values=translation.converted_values,
        port_storage_names=frozenset(translation.port_storage_names),
    )


def _compile_launch(frontend_input: FrontendInput, source: KernelSource) -> _Translation:
    kernel = import_kernel(source)
    function = list_wrappers(kernel)[-1]
    _check_clauses(frontend_input, source, function)
    compiler = KernelCompiler(function, source, frontend_input.target)
    supplied = ArgumentCollector(function, frontend_input.clauses, frontend_input.ports).arguments
    for name, argument in supplied.items():
        if name not in function.arg_names:
            with locate_errors(argument.name.location):
                compiler.check_keywords([name])
    keywords = {name: argument.value for name, argument in supplied.items()}
    _add_warp_count(frontend_input, keywords, compiler.gpu_target.warp_size)
    wrapped = _apply_wrappers(kernel, function, keywords, source)
    with locate_errors(source.locate_function(function)):
        _check_arguments(function, wrapped.keywords)
        examples = {
            name: value.example
            for name, value in wrapped.keywords.items()
            if isinstance(value, SymbolicArgument)
        }
        specialization = compiler.specialize_arguments((), wrapped.keywords | examples)
        arguments = specialization.list_arguments()
        compiled = compiler.compile_kernel(specialization)
        notes = [f"compiled by Triton {compiled.triton_version}", *wrapped.notes]
        notes += [
            f"with the general code for `{parameter.name}`; "
            "a launch compiles other code for 1 and for multiples of 16"
            for parameter in function.params
            if isinstance(examples.get(parameter.name), int) and not parameter.do_not_specialize
        ]
        translation = _Translation(
            KernelLayout.from_arguments(compiled, function, source, arguments), notes, [], {}, set()
        )
        for item in arguments:
            _initialize_scalar(translation, item, supplied.get(item.name))
    return translation


def _check_clauses(frontend_input: FrontendInput, source: KernelSource, function: Any) -> None:
    """Raise `Error` for a clause that contradicts the selection of the kernel or cannot apply to it."""
    if (entry := frontend_input.entry) and entry.text not in (source.kernel_name, function.__name__):
        raise Error(
            f"the entry is `{entry.text}`, but the selected kernel is `{source.kernel_name}`", entry.location
        )
    for clause in frontend_input.clauses.get_by_kind(COMPILER_FLAG_KIND, "include", "constraints"):
        hint = "Pass a launch option with `-D`, as in `-D enable_fp_fusion=False`."
        raise Error(f"`{clause.kind}` does not apply to a Triton kernel", clause.body.location, hint)


def _add_warp_count(frontend_input: FrontendInput, keywords: dict[str, Any], warp_size: int) -> None:
    """Set `num_warps` in `keywords` from the `block` of the `launch` clause, if it has one."""
    if (launch := parse_launch_clause(frontend_input.clauses)) is None or launch.block is None:
        return
    warp_count, remainder = divmod(launch.block[0], warp_size)
    if remainder or warp_count.bit_count() != 1 or launch.block[1:] != (1, 1):
        raise Error(
            f"`block` of a Triton kernel must be one number, {warp_size} times a power of two, "
            f"as a warp of {frontend_input.target} has {warp_size} threads",
            launch.location,
            "Omit `block` for 4 warps, or give their number with `-D num_warps=N`.",
        )
    if keywords.setdefault("num_warps", warp_count) != warp_count:
        raise Error(
            f"`block` has {warp_count} warps, but `num_warps` is {keywords['num_warps']}", launch.location
        )


def _apply_wrappers(
    kernel: Any, function: Any, keywords: dict[str, Any], source: KernelSource
) -> WrapperResult:
    constant_names = {parameter.name for parameter in function.params if parameter.is_constexpr}
    positional = {
        name: keywords[name] for name in function.arg_names if name in keywords.keys() - constant_names
    }
    try:
        wrapped = apply_wrappers(
            kernel, positional, {name: keywords[name] for name in keywords if name not in positional}
        )
    except Error as error:
        error.location = error.location or locate_exception(error, source)
        raise
    except Exception as error:
        raise Error(
            f"a heuristic or the autotuner raised {type(error).__name__}: {error}",
            locate_exception(error, source),
            "Give each parameter that it reads a constant with `set`, or give its result with `define`.",
        ) from error
    return wrapped._replace(keywords=positional | wrapped.keywords)


def _check_arguments(function: Any, keywords: dict[str, Any]) -> None:
    """Raise `Error` if `keywords` lack a parameter of `function`, or a constant for a `tl.constexpr`."""
    for parameter in function.params:
        name = parameter.name
        if name not in keywords and not parameter.has_default:
            hint = (
                f"Pass `-D {name}=VALUE`, or add the clause `#@ define {name}=VALUE`."
                if parameter.is_constexpr
                else f"For a pointer, add a port such as `in x: f16[128] = [{name}]`, "
                f"or pass `-D {name}=None`. For a scalar, add `set {name} = VALUE`."
            )
            raise Error(f"the parameter `{name}` of `{function.__name__}` has no value", hint=hint)
        if parameter.is_constexpr and isinstance(keywords.get(name), BufferArgument | SymbolicArgument):
            raise Error(f"the parameter `{name}` is a `tl.constexpr`, so it cannot depend on a port")


def _initialize_scalar(
    translation: _Translation, argument: KernelArgument, supplied: ClauseArgument | None
) -> None:
    """Record in `translation` how the register of `argument` gets its value, converted as in a launch."""
    name, type_name, value = argument
    if isinstance(value, BufferArgument):
        if not type_name.startswith("*"):
            raise Error(f"the parameter `{name}` has the type {type_name}, so it cannot be a buffer")
        return
    if type_name.startswith("*"):
        raise Error(f"the parameter `{name}` is a pointer, so it needs a buffer port")
    expression = supplied and supplied.expression
    if type_name == "constexpr":
        if supplied and supplied.kind == "set" and isinstance(value, float):
            translation.converted_values[supplied.name.text] = f"f64({expression})"
        return
    text = expression or repr(int(value) if isinstance(value, bool) else value)
    format_name = FORMATS_BY_TYPE[type_name].name if type_name in FORMATS_BY_TYPE else None
    if not format_name and isinstance(value, float):
        raise Error(f"the parameter `{name}` has the type {type_name}, got the real number `{text}`")
    if format_name and not (supplied and supplied.format_name == format_name):
        text = f"{format_name}({text})"
    if supplied and supplied.kind == "set":
        if text != expression:
            translation.converted_values[supplied.name.text] = text
    else:
        translation.set_texts.append(f"{name} = {text}")
        if supplied and supplied.kind == "port":
            translation.port_storage_names.add(supplied.name.text)
