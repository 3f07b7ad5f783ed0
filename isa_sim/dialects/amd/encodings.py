"""Applies the modifiers of an instruction encoding (e32, e64, SDWA, DPP or packed) to the operands."""

from dataclasses import dataclass, replace

from isa_sim.dialects.amd import dpp, legality
from isa_sim.dialects.amd.binding import BoundOperand
from isa_sim.dialects.amd.modifiers import ModifierReader
from isa_sim.dialects.amd.operands import (
    ActiveLaneOperand,
    ActiveLanes,
    LaneMask,
    PaddedDestination,
    SelectedFields,
    SignModifiedSource,
    VectorOperand,
)
from isa_sim.dialects.amd.register_indexing import build_indexed_register
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.language.expressions import Scope
from isa_sim.machine.operands import Immediate, Operand, RegisterSlice
from isa_sim.specs.form import Form
from isa_sim.support.errors import Error

_SDWA_FIELDS = {"DWORD": (0, 32), "WORD_0": (0, 16), "WORD_1": (16, 16)} | {
    f"BYTE_{index}": (8 * index, 8) for index in range(4)
}
_DST_UNUSED_CHOICES = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
_PACKED_SOURCE_COUNT = 3  # LLVM ignores the list entries of sources that an instruction does not have


@dataclass(frozen=True)
class EncodedInstruction:
    """The machine operands, option values and size of an instruction in one encoding."""

    operands: list[Operand]
    options: Scope
    byte_count: int
    is_partial_write: bool  # writes an SDWA field, a high half or an upper byte of the destination


class Encoder:
    """Binds one instruction in one encoding."""

    def __init__(
        self,
        form: Form,
        encoding: str,
        operands: list[BoundOperand],
        modifiers: ModifierReader,
        registers: RegisterFile,
    ) -> None:
        self._form, self._encoding, self._operands, self._modifiers = form, encoding, operands, modifiers
        self._registers, self._generation = registers, registers.features["gen"]
        self._lanes = ActiveLanes(registers.state["exec"])
        self._dpp_source: dpp.DppSource | None = None
        self._sources = [bound for bound in operands if bound.is_source]
        self._is_partial_write = False

    def encode_instruction(self) -> EncodedInstruction:
        """Validate the operands and modifiers for this encoding, and build the machine operands."""
        legality.check_operands(self._form, self._encoding, self._operands, self._registers)
        supported_options = {"e32": (), "dpp": (), "sdwa": ("clamp", "omod")}.get(
            self._encoding, self._form.options
        )
        options = self._modifiers.read_options(
            {name: default for name, default in self._form.options.items() if name in supported_options}
        )
        halves = self._select_halves()
        if self._encoding == "e64_dpp" and (
            any(halves) or ("vop3p" in self._form.encoding and any(options["op_sel"]))
        ):
            raise Error(
                "the `_e64_dpp` encoding is emulated only with low register halves: `op_sel` must be 0"
            )
        sources_by_id = dict(zip(map(id, self._sources), self._build_sources(halves, options), strict=True))
        operands = [
            sources_by_id.get(id(bound)) or self._build_destination_or_mask(bound, halves[-1])
            for bound in self._operands
        ]
        is_lane_local = self._is_lane_local()
        for index, bound in enumerate(self._operands):
            if is_lane_local and bound.register_range and bound.spec.reads and not bound.is_mask:
                operands[index] = ActiveLaneOperand(operands[index], self._lanes)
            if "indexed" in bound.spec.qualifiers:
                operands[index] = build_indexed_register(
                    bound.register_range, 32, self._registers, self._lanes.is_active, bound.location
                )
        self._modifiers.check_order_and_usage(self._form.mnemonic)
        reads_destination = any(bound.spec.reads and bound.spec.writes for bound in self._operands)
        self._is_partial_write |= reads_destination and any(options.get("op_sel", [])[2:])
        has_literal = any(bound.literal_bits is not None for bound in self._operands)
        byte_count = 4 if self._encoding == "e32" or "sop" in self._form.encoding else 8
        byte_count += 4 * ("memory" in self._form.encoding and self._generation >= 12)
        byte_count += 4 * (self._encoding == "e64_dpp") + 4 * has_literal + 4 * self._has_long_literal()
        return EncodedInstruction(operands, options, byte_count, self._is_partial_write)

    def _is_lane_local(self) -> bool:
        """Return whether the operands of an inactive lane have no effect on any lane."""
        names = self._form.referenced_names
        if (
            self._dpp_source
            or "from_lane" in names
            or ("ballot" in names and "vopc" not in self._form.encoding)
        ):
            return False
        return any(bound.is_vector for bound in self._operands) and all(
            (bound.is_vector or bound.is_mask) and "unmasked" not in bound.spec.qualifiers
            for bound in self._operands
            if bound.spec.writes
        )

    def _has_long_literal(self) -> bool:
        is_wide = any(bound.literal_bits is not None and bound.spec.width == 64 for bound in self._operands)
        if any(bound.is_long_literal for bound in self._operands):
            return True
        return is_wide and "sop" in self._form.encoding and self._registers.features["long_literals"]

    def _select_halves(self) -> list[int]:
        """Return the register half (0 is low, 1 is high) of each source, and then of the destination."""
        destinations = [bound for bound in self._operands if bound.spec.writes][:1]
        selectable_operands = [
            *self._sources,
            *(bound for bound in destinations if bound.spec.reads),
            *destinations,
        ]
        explicit_halves = [
            bound.register_range.half if bound.register_range else None for bound in selectable_operands
        ]
        has_explicit_half = any(half is not None for half in explicit_halves)
        for bound, half in zip(selectable_operands, explicit_halves, strict=True):
            if (
                (has_explicit_half or "named_halves" in self._form.encoding)
                and half is None
                and bound.is_vector
                and bound.spec.width == 16
            ):
                raise Error(
                    f"16-bit operand `{bound.spec.name}` requires the suffix `.l` or `.h`, as in `v0.l`",
                    bound.location,
                )
        halves = [half or 0 for half in explicit_halves]
        is_body_option = self._form.options.get("op_sel") is not None
        if (
            self._encoding.startswith("e64")
            and not is_body_option
            and ("op_sel" in self._form.encoding or has_explicit_half)
        ):
            defaults = [
                0 if bound.spec.width == 16 and bound.register_range else None
                for bound in selectable_operands
            ]
            selected_halves = self._modifiers.read_list("op_sel", defaults)
            if has_explicit_half and "op_sel" in self._modifiers.by_name and selected_halves != halves:
                message = (
                    f"`op_sel` selects the halves {selected_halves}, but the register suffixes "
                    f"select {halves}"
                )
                raise Error(message, self._modifiers.by_name["op_sel"].location)
            halves = halves if has_explicit_half else selected_halves
        return halves + [0] * (not destinations)

    def _build_sources(self, halves: list[int], options: Scope) -> list[Operand]:
        """Return the source operands with `halves`, SDWA, DPP and input modifiers applied."""
        if "vop3p" in self._form.encoding and "op_sel" not in self._form.options:
            return self._build_packed_sources()
        operands = []
        for index, bound in enumerate(self._sources):
            operand, spec = bound.base_operand, bound.spec
            if self._encoding == "sdwa":
                low_bit, width = _SDWA_FIELDS[
                    self._modifiers.read_keyword(f"src{index}_sel", "DWORD", list(_SDWA_FIELDS))
                ]
                if low_bit + width > spec.width and width < 32 and not bound.register_range:
                    raise Error(
                        f"`src{index}_sel` selects bits {low_bit + width - 1}:{low_bit} of a 16-bit "
                        "constant, whose upper bits are undocumented",
                        bound.location,
                    )
                operand = SelectedFields(operand, (low_bit,), width, "sext" in bound.input_modifiers)
            elif halves[index] and bound.register_range and bound.register_range.half is None:
                operand = SelectedFields(operand, (16,), 16)
            if self._encoding.endswith("dpp") and index == 0:
                operand = self._dpp_source = dpp.build_dpp_source(
                    operand, self._modifiers, self._lanes, self._generation
                )
            sign_mask = sum(
                1 << end_bit - 1 for end_bit in range(spec.format.width, spec.width + 1, spec.format.width)
            )
            is_nonzero_constant = not bound.register_range and operand != Immediate(0)
            if (
                is_nonzero_constant
                and spec.count
                and spec.width == 64
                and options.get("op_sel", halves)[index]
            ):
                raise Error(
                    f"`op_sel` selects the high word of the constant in operand `{spec.name}`, which is "
                    "undocumented",
                    bound.location,
                )
            if "mixed" in spec.qualifiers:
                is_f16 = options["op_sel_hi"][index]
                sign_mask |= is_f16 << 15
                if is_nonzero_constant and (options["op_sel"][index] or not is_f16):
                    raise Error(
                        f"a nonzero constant in operand `{spec.name}` requires 0 in `op_sel` and 1 in "
                        "`op_sel_hi`, which select the low f16",
                        bound.location,
                        "Use a register.",
                    )
            if bound.input_modifiers - {"sext"}:
                operand = SignModifiedSource(
                    operand,
                    sign_mask * ("abs" in bound.input_modifiers),
                    sign_mask * ("neg" in bound.input_modifiers),
                )
            operands.append(operand)
        return operands

    def _build_packed_sources(self) -> list[Operand]:
        """Return the VOP3P sources with `op_sel`, `op_sel_hi`, `neg_lo` and `neg_hi` applied."""
        source_count, read_list = len(self._sources), self._modifiers.read_list
        low_selects, high_selects = (
            read_list("op_sel", [0] * _PACKED_SOURCE_COUNT)[:source_count],
            read_list("op_sel_hi", [1] * _PACKED_SOURCE_COUNT)[:source_count],
        )
        negation_defaults = [
            0 if hasattr(bound.spec.format, "mantissa_bits") else None for bound in self._sources
        ]
        operands: list[Operand] = []
        for bound, low_select, high_select, neg_low, neg_high in zip(
            self._sources,
            low_selects,
            high_selects,
            read_list("neg_lo", negation_defaults),
            read_list("neg_hi", negation_defaults),
            strict=True,
        ):
            width = bound.spec.format.width
            if self._generation < 11:
                is_single_word = not bound.register_range and bound.base_operand != Immediate(0)
            else:
                is_single_word = bound.register_range is not None and bound.register_range.is_scalar
            if width == 32 and is_single_word and (low_select or high_select):
                hint = (
                    "Set its `op_sel` and `op_sel_hi` entries to 0, so that both elements read the low word."
                )
                raise Error(
                    f"operand `{bound.spec.name}` selects its high word, but only the low word of a "
                    "scalar or constant source is defined",
                    bound.location,
                    hint,
                )
            selected = SelectedFields(bound.base_operand, (low_select * width, high_select * width), width)
            operands.append(SignModifiedSource(selected, 0, neg_low << width - 1 | neg_high << 2 * width - 1))
        return operands

    def _build_destination_or_mask(self, bound: BoundOperand, half: int) -> Operand:
        """Return the machine operand for `bound`. `half` selects the half of a 16-bit destination."""
        if bound.is_mask:
            assert isinstance(bound.base_operand, RegisterSlice)
            if self._dpp_source and bound.spec.writes:
                return dpp.DppLaneMask(
                    bound.base_operand, self._dpp_source, "vopc" not in self._form.encoding
                )
            return LaneMask(bound.base_operand, self._lanes)
        if not bound.is_vector or not bound.register_range or "unmasked" in bound.spec.qualifiers:
            return bound.base_operand
        destination = VectorOperand(
            RegisterSlice.from_registers(*bound.register_range.registers),
            self._dpp_source.is_enabled if self._dpp_source else self._lanes.is_active,
        )
        if self._encoding == "sdwa" and "whole" not in bound.spec.qualifiers:
            low_bit, width = _SDWA_FIELDS[
                self._modifiers.read_keyword("dst_sel", "DWORD", list(_SDWA_FIELDS))
            ]
            dst_unused = self._modifiers.read_keyword("dst_unused", "UNUSED_PRESERVE", _DST_UNUSED_CHOICES)
            self._is_partial_write = width < 32
            if dst_unused != "UNUSED_PRESERVE":
                return PaddedDestination(destination, low_bit, width, dst_unused == "UNUSED_SEXT")
            return replace(destination, register_slice=destination.register_slice.slice_bits(low_bit, width))
        # gfx9's VOP1 and VOP2 instructions clear the high half. All others preserve the unwritten half.
        if bound.spec.width == 16 and (
            self._generation >= 11 or not self._form.encoding & {*legality.SHORT_ENCODINGS, "clears"}
        ):
            half = half if bound.register_range.half is None else bound.register_range.half
            self._is_partial_write = bool(half)
            return replace(destination, register_slice=destination.register_slice.slice_bits(16 * half, 16))
        return destination
