"""Determines which encodings an instruction has, and checks its operands against each encoding's limits."""

from collections.abc import Sequence

from isa_sim.dialects.amd import dpp
from isa_sim.dialects.amd.binding import BoundOperand, is_memory_data
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.language.expressions import Scope
from isa_sim.specs.form import Form
from isa_sim.support.errors import Error

SHORT_ENCODINGS = frozenset({"vop1", "vop2", "vopc"})
_SDWA_MODIFIERS = ("dst_sel", "dst_unused", "src0_sel", "src1_sel")
_MAX_SHORT_HALF_REGISTERS = 128  # in a short encoding, one bit of the register index selects the half


def list_candidate_encodings(
    form: Form, suffix: str | None, modifiers: Sequence[str], operands: list[BoundOperand]
) -> list[str]:
    """Return the encodings of `form` that `suffix`, `modifiers` and `operands` permit, in LLVM's order."""
    supported = _list_supported_encodings(form)
    if suffix is None:
        if any(name in dpp.DPP_CONTROLS for name in modifiers):
            return [name for name in supported if name.endswith("dpp")] or _select_encoding(form, "dpp")
        if any(name in _SDWA_MODIFIERS for name in modifiers) or any(
            "sext" in operand.input_modifiers for operand in operands
        ):
            return _select_encoding(form, "sdwa")
        return [name for name in supported if not name.endswith(("sdwa", "dpp"))]
    return _select_encoding(form, suffix)


def _select_encoding(form: Form, suffix: str) -> list[str]:
    """Return a list of only `suffix`, or raise an error if `form` does not have that encoding."""
    if suffix not in _list_supported_encodings(form) or "no_suffix" in form.encoding:
        raise Error(
            f"`{form.mnemonic}` has no `_{suffix}` encoding that is emulated on {form.scope['target']}"
        )
    return [suffix]


def _list_supported_encodings(form: Form) -> list[str]:
    words, is_gfx9 = form.encoding, form.scope["gen"] == 9
    if not words & {*SHORT_ENCODINGS, "vop3", "vop3p"}:
        return ["plain"]
    is_short = bool(words & SHORT_ENCODINGS)
    has_dpp = (
        "no_dpp" not in words
        and all(spec.width <= 32 and "scalar" not in spec.qualifiers for spec in form.operand_specs)
        and ("vop3p" not in words or any("mixed" in spec.qualifiers for spec in form.operand_specs))
        # A body that writes EXEC cannot apply the DPP masks to it.
        and not ("vopc" in words and (is_gfx9 or form.mnemonic.startswith("v_cmpx")))
    )
    is_supported = {
        "e32": is_short and "no_e32" not in words,
        "e64": "no_e64" not in words,
        "sdwa": is_short and "no_sdwa" not in words and is_gfx9,
        "dpp": has_dpp and is_short,
        "e64_dpp": has_dpp and "no_e64" not in words and not is_gfx9,
    }
    return [name for name, value in is_supported.items() if value]


def check_scalar_sources(sources: Sequence[BoundOperand], max_scalar_count: int | None) -> None:
    """Check that `sources` have at most one literal and `max_scalar_count` distinct scalar values.

    A `max_scalar_count` of None disables the second limit, which only vector instructions have.
    """
    literals: set[int] = set()
    scalars: set[object] = set()
    for source in sources:
        if source.literal_bits is not None:
            literals.add(source.literal_bits)
            scalars.add((source.literal_bits, source.spec.width))
        elif (
            source.register_range
            and source.register_range.is_scalar
            and not source.register_range.registers[0].is_fixed
        ):
            scalars.add(source.register_range.registers)
        if len(literals) > 1:
            raise Error(
                f"operand `{source.spec.name}` is a second distinct literal, but an instruction can "
                "encode only one",
                source.location,
                "Use a register.",
            )
        if max_scalar_count is not None and len(scalars) > max_scalar_count:
            message = (
                f"the instruction can read only {max_scalar_count} scalar "
                f"value{'s' * (max_scalar_count > 1)} (SGPRs, masks and literals), and operand "
                f"`{source.spec.name}` exceeds this limit"
            )
            raise Error(message, source.location, "Move one to a vector register first.")


def check_operands(
    form: Form, encoding: str, operands: Sequence[BoundOperand], registers: RegisterFile
) -> None:
    """Raise an error if `operands` are not legal for `form` in `encoding`."""
    generation = registers.features["gen"]
    allows_sext = encoding == "sdwa" and not any("whole" in operand.spec.qualifiers for operand in operands)
    allows_any_mask = encoding.startswith("e64") or (encoding == "sdwa" and "vopc" in form.encoding)
    for operand in operands:
        allowed = {"neg", "abs"} if "neg" in operand.spec.qualifiers else {"sext"} if allows_sext else set()
        allowed -= {"abs"} if "no_abs" in form.encoding else set()
        for modifier in operand.input_modifiers - (
            allowed if operand.is_source and encoding != "e32" else set()
        ):
            raise Error(
                f"operand `{operand.spec.name}` does not accept the `{modifier}` modifier in the "
                f"{encoding} encoding",
                operand.location,
            )
        is_vcc = operand.register_range and (
            operand.base_operand == registers.state["vcc"] or operand.register_range.is_asm_operand
        )
        if operand.is_mask and not is_vcc and not allows_any_mask:
            raise Error(
                f"mask operand `{operand.spec.name}` must be `vcc` in the {encoding} encoding",
                operand.location,
                "Use the `_e64` encoding.",
            )
        is_half = operand.is_vector and operand.spec.width == 16 and generation >= 11
        if (
            is_half
            and not encoding.startswith("e64")
            and operand.register_range
            and (operand.register_range.first_index or 0) >= _MAX_SHORT_HALF_REGISTERS
        ):
            raise Error(
                f"16-bit operand `{operand.spec.name}` must be in v0 to v127 in the {encoding} "
                f"encoding, got v{operand.register_range.first_index}",
                operand.location,
                "Use the `_e64` encoding.",
            )
    sources = [operand for operand in operands if operand.is_source]
    for index, operand in enumerate(
        operand for operand in sources if "literal" not in operand.spec.qualifiers
    ):
        if not operand.is_vector and _requires_vector_source(index, encoding, registers.features):
            raise Error(
                f"operand `{operand.spec.name}` must be a vector register in the {encoding} encoding",
                operand.location,
            )
        _check_literal(operand, encoding, registers.features)
    max_scalar_count = (
        None if encoding == "plain" else 1 if generation < 11 or "one_scalar" in form.encoding else 2
    )
    if max_scalar_count and "reads_vcc" in form.encoding:
        max_scalar_count -= 1
    inputs = [operand for operand in operands if operand.spec.reads]
    if form.mnemonic == "v_writelane_b32" and inputs[-1].base_operand == registers.state["m0"]:
        inputs.pop()  # a lane index in m0 does not count as a scalar value
    check_scalar_sources(inputs, max_scalar_count)
    data = [operand for operand in operands if operand.is_vector and is_memory_data(operand.spec, form)]
    if len({operand.register_range.is_accumulator for operand in data if operand.register_range}) > 1:
        raise Error("the data operands must be all VGPRs or all accumulation registers", data[-1].location)


def _requires_vector_source(index: int, encoding: str, features: Scope) -> bool:
    """Return whether source `index` must be a VGPR in `encoding` on a target with `features`."""
    if encoding == "e64_dpp":
        return index == 0 or (index == 1 and features["family"] == "rdna3")
    return encoding == "dpp" or (encoding == "e32" and index > 0)


def _check_literal(source: BoundOperand, encoding: str, features: Scope) -> None:
    """Raise an error if `source` is a literal that `encoding` cannot hold on a target with `features`."""
    if source.literal_bits is None:
        return
    if (
        encoding in ("sdwa", "e64_dpp")
        or "inline" in source.spec.qualifiers
        or (encoding == "e64" and features["gen"] < 11)
    ):
        hint = "Use a register, or an inline constant: -16 to 64, ±0.5, ±1.0, ±2.0 and ±4.0."
        raise Error(
            f"operand `{source.spec.name}` cannot be a literal in the {encoding} encoding on "
            f"{features['target']}, got {source.literal_bits:#x}",
            source.location,
            hint,
        )
    if (
        encoding == "e64"
        and features["long_literals"]
        and (source.is_long_literal or source.literal_bits >> (31 if source.spec.type == "i64" else 32))
    ):
        raise Error(
            f"operand `{source.spec.name}` cannot be a 64-bit literal in the e64 encoding, got "
            f"{source.literal_bits:#x}",
            source.location,
        )
