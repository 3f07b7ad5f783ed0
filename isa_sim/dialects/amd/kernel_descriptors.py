"""Reads the descriptor of a kernel, or derives the wave size and MODE of a function from its callers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isa_sim.dialects.amd.kernel_metadata import read_kernel_metadata
from isa_sim.dialects.amd.module import AssemblyModule
from isa_sim.dialects.amd.registers import MODE_FIELDS
from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.ir.integers import all_ones
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.specs.catalog import Catalog
from isa_sim.support.errors import Error, Location

# The lowest bit in MODE, the width, and the value that LLVM's assembler uses if the directive is omitted.
_MODE_DIRECTIVES = {
    ".amdhsa_float_round_mode_32": (0, 2, 0),
    ".amdhsa_float_round_mode_16_64": (2, 2, 0),
    ".amdhsa_float_denorm_mode_32": (4, 2, 0),
    ".amdhsa_float_denorm_mode_16_64": (6, 2, 3),
    ".amdhsa_dx10_clamp": (8, 1, 1),
    ".amdhsa_ieee_mode": (9, 1, 1),
    ".amdhsa_fp16_overflow": (23, 1, 0),
}
# The width of the fields whose names contain these words. The other fields of a launch are flags.
_DIRECTIVE_WIDTHS = {"fixed_size": 24, "kernarg_size": 16, "preload": 9, "sgpr_count": 6, "workitem_id": 2}
_MODE_COMMENTS = {"FloatMode": (0, 8), "IeeeMode": (9, 1)}
_MODE_COMMENT = re.compile(r"\s*;\s*(FloatMode|IeeeMode):\s*([0-9]{1,3})\s*")
_IDENTIFIER = re.compile(r'[A-Za-z_.$][\w.$]*|"[^"]*"')
_CALL = re.compile(r"s_swap_?pc", re.IGNORECASE)


class _Declaration(NamedTuple):
    """A value that the file declares for a kernel. `mask` selects the bits of MODE that it covers."""

    kernel: str
    value: int
    location: Location
    mask: int = 0


@dataclass(frozen=True)
class InitialMode:
    """The value of MODE at the entry, and its description in the verdict."""

    value: int
    description: str
    overridden_fields: frozenset[str]  # those that clauses set


class KernelDescriptors:
    """The declarations of the kernels that apply to an entry. `kernel` is its name if it is a kernel."""

    def __init__(self, module: AssemblyModule, entry_index: int, is_filtered: bool = False) -> None:
        """Read the declarations of `module` for the entry that starts at instruction `entry_index`.

        If `is_filtered`, the descriptors are reconstructed, and an omitted MODE field is unknown.
        """
        self._complete_kernels = {} if is_filtered else module.kernels
        self._module, self._symbols = module, SymbolTable(module)
        self.metadata = read_kernel_metadata(module)
        self.kernel = next((name for name in module.kernels if module.labels.get(name) == entry_index), None)
        self._modes = [*self._read_mode_directives(), *self._read_mode_comments()]
        self._wave_sizes = list(self._read_wave_directives())
        self._wave_sizes += [
            _Declaration(name, metadata.wave_size, metadata.location)
            for name, metadata in self.metadata.items()
            if metadata.wave_size is not None
        ]
        kernels = {declaration.kernel for declaration in (*self._modes, *self._wave_sizes)}
        if self.kernel:
            self._select_kernels({self.kernel})
        # An inlined function has no caller, but was compiled with the options of the file's kernels.
        elif len(kernels) > 1 and (callers := kernels & self._find_callers(entry_index)):
            self._select_kernels(callers)

    def get_directive(self, name: str, default: int) -> int:
        """Return the value of `.amdhsa_NAME` in the entry's own descriptor, or `default` if it has none."""
        text = self._module.kernels[self.kernel].get(f".amdhsa_{name}") if self.kernel else None
        width = next((width for word, width in _DIRECTIVE_WIDTHS.items() if word in name), 1)
        return self._evaluate_field(text, width) if text else int(default)

    def has_directive(self, name: str) -> bool:
        """Return whether the entry's own descriptor has `.amdhsa_NAME`."""
        return f".amdhsa_{name}" in self._module.kernels.get(self.kernel or "", ())

    @property
    def has_unknown_mode(self) -> bool:
        """Whether the file has kernels, but neither a descriptor nor a comment states their MODE."""
        return bool(self._module.kernels) and not self._modes

    def select_target(self, target: str, catalog: Catalog) -> str:
        """Return the name in `catalog` of `target`, with the file's wave size unless `target` has one."""
        device, _, suffix = target.partition(":")
        declarations_by_size = {declaration.value: declaration for declaration in self._wave_sizes}
        if suffix:
            wave_size = catalog.get_target_features(target)["wave"]
            if declarations_by_size and wave_size not in declarations_by_size:
                other = self._wave_sizes[0]
                message = f"kernel `{other.kernel}` is wave{other.value}, but the target is {target}"
                raise Error(message, other.location)
            if declarations_by_size:
                self._select_kernels(
                    {declaration.kernel for declaration in self._wave_sizes if declaration.value == wave_size}
                )
        elif len(declarations_by_size) > 1:
            hint = f"Specify the wave size in the target: `{device}:wave32` or `{device}:wave64`."
            first, second, *_ = declarations_by_size.values()
            raise _build_conflict_error("the wave size", first, second, hint)
        elif declarations_by_size:
            target = f"{device}:wave{self._wave_sizes[0].value}"
        if (name := catalog.resolve_target(target)) is None:
            raise Error(
                f"{device} does not support wave{self._wave_sizes[0].value}", self._wave_sizes[0].location
            )
        return name

    def compute_mode(self, default: int, fields: Iterable[str], overridden_mask: int) -> InitialMode:
        """Return `default` with the declared value of each MODE field in `fields`.

        Clauses supply the bits of `overridden_mask`, so declarations may conflict in those bits.
        """
        value, field_texts, overridden_fields = default, [], set()
        for name in fields:
            low_bit, width = MODE_FIELDS[name]
            mask = all_ones(width) << low_bit
            declarations = [declaration for declaration in self._modes if declaration.mask & mask]
            declarations = list(
                {(declaration.value, declaration.mask): declaration for declaration in declarations}.values()
            )
            for declaration in declarations:
                for other in declarations:
                    if (
                        (declaration.value ^ other.value)
                        & declaration.mask
                        & other.mask
                        & mask
                        & ~overridden_mask
                    ):
                        hint = f"Specify its value with a clause: `set MODE.{name} = VALUE`."
                        raise _build_conflict_error(f"MODE.{name}", declaration, other, hint)
                value = value & ~(declaration.mask & mask) | declaration.value & declaration.mask & mask
            if mask & ~overridden_mask:
                field_texts.append(f"{name} = {value >> low_bit & all_ones(width)}")
            else:
                overridden_fields.add(name)
        kernels = list(dict.fromkeys(declaration.kernel for declaration in self._modes))
        source_description = "the compilers' default"
        if kernels:
            source_description = (
                f"from kernel {kernels[0]}" if len(kernels) == 1 else f"from {len(kernels)} kernels"
            )
        return InitialMode(
            value,
            f"MODE ({source_description}): {', '.join(field_texts)}"
            if field_texts
            else "MODE from the clauses",
            frozenset(overridden_fields),
        )

    def _select_kernels(self, kernels: set[str]) -> None:
        self._modes = [declaration for declaration in self._modes if declaration.kernel in kernels]
        self._wave_sizes = [declaration for declaration in self._wave_sizes if declaration.kernel in kernels]

    def _evaluate_field(self, text: SourceFragment, width: int) -> int:
        value = self._symbols.evaluate_descriptor_field(text)
        if value not in range(1 << width):
            raise Error(
                f"a {width}-bit kernel descriptor field must be from 0 to {all_ones(width)}, got {value}",
                text.location,
            )
        return value

    def _read_mode_directives(self) -> Iterator[_Declaration]:
        for kernel, directives in self._complete_kernels.items():
            for name, (low_bit, width, default) in _MODE_DIRECTIVES.items():
                text = directives.get(name)
                value = self._evaluate_field(text, width) if text else default
                location = (text or directives[".amdhsa_kernel"]).location
                yield _Declaration(kernel, value << low_bit, location, all_ones(width) << low_bit)

    def _read_mode_comments(self) -> Iterator[_Declaration]:
        """Yield the MODE values in LLVM's comments after each kernel that has no descriptor."""
        module = self._module
        for line_number, line in enumerate(module.source.text.split("\n"), 1):
            if match := _MODE_COMMENT.fullmatch(line):
                preceding_labels = [name for name, label in module.label_lines.items() if label < line_number]
                functions = [
                    name for name in preceding_labels if name in module.functions or name in module.kernels
                ]
                kernel = (functions or [name for name in preceding_labels if name[:1] != "."] or ["?"])[-1]
                if kernel not in self._complete_kernels:
                    low_bit, width = _MODE_COMMENTS[match[1]]
                    text = SourceFragment(line, module.source, line_number).slice_text(*match.span(2))
                    value = self._evaluate_field(text, width)
                    yield _Declaration(kernel, value << low_bit, text.location, all_ones(width) << low_bit)

    def _read_wave_directives(self) -> Iterator[_Declaration]:
        for kernel, directives in self._module.kernels.items():
            if text := directives.get(".amdhsa_wavefront_size32"):
                yield _Declaration(kernel, 32 if self._evaluate_field(text, 1) else 64, text.location)

    def _find_callers(self, entry_index: int) -> set[str]:
        """Return the functions and tables that can reach `entry_index`, including its own function."""
        module = self._module
        function_ranges = {name: module.get_instruction_range(name) for name in module.functions}
        bodies = {
            name: module.instructions[index_range.start : index_range.stop]
            for name, index_range in function_ranges.items()
        }
        references = {name: _find_identifiers(lines) for name, lines in bodies.items()}
        references |= {name: _find_identifiers(table.lines) for name, table in module.tables.items()}
        references |= {name: _find_identifiers(values) for name, values in module.symbols.items()}
        pending = [name for name, index_range in function_ranges.items() if entry_index in index_range]
        for name, lines in bodies.items():
            flags = module.symbols.get(f"{name}.has_indirect_call", [])
            has_call = any(_CALL.match(line.text) for line in lines)
            if has_call and (
                any(flag.text == "1" for flag in flags) or references[name].isdisjoint(function_ranges)
            ):
                pending.append(name)  # a call through a pointer can reach any function
        callers = set(pending)
        for callee in pending:
            new_callers = [
                name
                for name, identifiers in references.items()
                if callee in identifiers and name not in callers
            ]
            callers.update(new_callers)
            pending += new_callers
        return callers


def _find_identifiers(lines: Sequence[SourceFragment]) -> set[str]:
    return {name.strip('"') for line in lines for name in _IDENTIFIER.findall(line.text)}


def _build_conflict_error(subject: str, first: _Declaration, second: _Declaration, hint: str) -> Error:
    message = f"the file declares conflicting values for {subject}: one for kernel `{first.kernel}`"
    error = Error(message, first.location, hint)
    error.context.append((f"and another for kernel `{second.kernel}`", second.location))
    return error
