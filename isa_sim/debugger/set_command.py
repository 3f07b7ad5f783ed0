"""Assignments to registers, memory and inputs, for the debugger's `set` command."""

import re

from isa_sim.debugger.expressions import ExpressionEvaluator
from isa_sim.debugger.history import Patch
from isa_sim.debugger.initial_state import InitialState, parse_element_label
from isa_sim.debugger.instrumentation import get_register
from isa_sim.debugger.port_addresses import get_load_lane
from isa_sim.debugger.provenance_ranges import iter_bit_runs
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.snapshot import Snapshot
from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.integers import Int, all_ones, to_fields
from isa_sim.language import values
from isa_sim.language.values import EncodedValue
from isa_sim.numbers.formats import Format, IntegerFormat
from isa_sim.numbers.reals import Real
from isa_sim.runtime.input_parser import parse_encoding, parse_row_encodings
from isa_sim.support.errors import Error
from isa_sim.verifier.sparse_inputs import pack_encodings

_NUMERIC_LITERAL = re.compile(r"[-+]?(\d[\w.+-]*|\.\d+|inf|nan)")


def parse_assignment(run: RecordedRun, step_index: int, target: str, text: str) -> InitialState | Patch:
    """Return the change that assigns the value `text` to `target`.

    The result is a new initial state if `target` is an input, and otherwise a patch for `step_index`.
    """
    expressions, target, text = ExpressionEvaluator(run, step_index), target.strip(), text.strip()
    element = (
        None if expressions.find_register_slice(target) else parse_element_label(run.bindings.ports, target)
    )
    if element:
        port, index = element
        encodings = (
            parse_row_encodings(text, port)
            if index is None
            else [_evaluate_encoding(expressions, text, port.format)]
        )
        if index is None and len(encodings) != port.element_count:
            raise Error(f"`{port.name}` has {port.element_count} elements, got {len(encodings)} values")
        if port.is_input:
            return run.initial_state.replace_encodings(port, run.input_lane, encodings, index or 0)
        node = expressions.parse_typed_expression(target).node
        return _build_write_patch(run, node, pack_encodings(encodings, port.format.width), target)
    parsed = expressions.parse_typed_expression(target)
    if not parsed.register_slice and not target.startswith("*"):
        raise Error(
            f"cannot set `{target}`: it is not a storage location",
            hint="The target must be a register, a port, an element or `*ADDRESS`.",
        )
    return _build_write_patch(run, parsed.node, _evaluate_bits(expressions, text, parsed.width), target)


def _evaluate_encoding(expressions: ExpressionEvaluator, text: str, fmt: Format) -> int:
    """Evaluate the literal or expression `text` to an encoding in `fmt`."""
    if _NUMERIC_LITERAL.fullmatch(text):
        return parse_encoding(text, fmt)
    value = expressions.parse_expression(text)
    if isinstance(fmt, IntegerFormat) and not (isinstance(value, EncodedValue) and value.format == fmt):
        return parse_encoding(str(expressions.evaluate_integer(text)), fmt)
    if not isinstance(value, EncodedValue) or value.format != fmt:
        raise Error(
            f"expected a value of format {fmt.name}, got `{text}`",
            hint=f"Round it, as in `{fmt.name}({text})`.",
        )
    return expressions.evaluate_node(value.encoding).lo


def _evaluate_bits(expressions: ExpressionEvaluator, text: str, width: int) -> int:
    """Evaluate the expression `text` to a pattern of `width` bits."""
    value = expressions.parse_expression(text)
    if not isinstance(value, EncodedValue) and not isinstance(values.require_number(value), Int):
        raise Error(
            f"expected an integer or an encoded value, got the real number `{text}`",
            hint=f"Specify its format, as in `f32({text})`.",
        )
    bits = expressions.evaluate_node(
        value.encoding if isinstance(value, EncodedValue) else values.require_integer(value)
    ).lo
    if not -(1 << width - 1) <= bits < 1 << width:
        raise Error(f"value `{text}` does not fit in {width} bits")
    return bits & all_ones(width)


def _build_write_patch(run: RecordedRun, node: Int | Real, bits: int, target: str) -> Patch:
    """Return a patch that writes `bits` to the register and memory fields that `node` reads."""
    assert isinstance(node, Int)
    field_masks, lane, wave_size = to_fields(node).masks, run.lane, run.bindings.code.wave_size
    if any(register.is_fixed for source, _ in field_masks if (register := get_register(source))):
        raise Error(f"cannot set `{target}`: the register is read-only")

    def write_fields(snapshot: Snapshot) -> None:
        for (source, shift), mask in field_masks.items():
            source_mask, register = shift_bits(mask, -shift), get_register(source)
            old_bits = snapshot.make_evaluator(lane)(source).lo
            new_bits = old_bits & ~source_mask | shift_bits(bits & mask, -shift)
            if register:
                for target_lane in run.get_wave_lanes(lane) if register.uniform else [lane]:
                    snapshot.write_register(register, target_lane, new_bits, is_user_edit=True)
                continue
            offset = source.args[-1].lo
            is_uniform = not any(
                (region.is_per_lane or region.scope == "thread") and 0 <= offset - start < region.size
                for region, start in run.bindings.layout.region_offsets.items()
            )
            target_lanes = (
                range(wave_size)
                if is_uniform
                else [get_load_lane(source, lane, snapshot.make_evaluator(lane))]
            )
            for low, length in iter_bit_runs(source_mask):
                for byte_index in range(low // 8, (low + length + 7) // 8):
                    byte = new_bits >> 8 * byte_index & 0xFF
                    for target_lane in target_lanes:
                        snapshot.write_byte(offset + byte_index, target_lane, byte, is_user_edit=True)

    return write_fields
