"""Executes the body of a form for one instruction of a program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.integers import Int
from isa_sim.language import values
from isa_sim.language.expressions import DomainError, Scope
from isa_sim.language.statements import BodyEvaluator
from isa_sim.language.values import EncodedValue, Value
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import Evidence
from isa_sim.machine.operands import Operand
from isa_sim.numbers.decoding import encode_integer
from isa_sim.numbers.formats import IntegerFormat
from isa_sim.specs.entry import Entry
from isa_sim.specs.form import Form, OperandSpec
from isa_sim.specs.intrinsics import Intrinsics
from isa_sim.support.errors import Error


@dataclass(frozen=True, eq=False)
class SpecOperation:
    """A form bound to the operands of one instruction."""

    form: Form
    operands: Sequence[Operand]  # parallel to `form.operand_specs`
    state: Mapping[str, Operand] = field(default_factory=dict)  # the registers that `state(name)` accesses
    options: Scope = field(default_factory=dict)  # overrides of the defaults in `form.options`

    @property
    def evidence(self) -> Evidence:
        return self.form.evidence

    def apply_effects(self, effects: Effects) -> None:
        """Evaluate the body symbolically, and record its reads, writes, faults and jumps in `effects`."""
        try:
            self._execute_form(effects)
        except Error as error:
            if error.location and error.location != effects.step.location:
                error.context.append(("while executing this instruction", effects.step.location))
            raise

    def _execute_form(self, effects: Effects) -> None:
        form, operand_specs, migration = self.form, self.form.operand_specs, self.form.entry.migration
        evaluator = BodyEvaluator({})
        evaluator.names |= Intrinsics(effects, evaluator, self.state).build_scope()
        evaluator.names |= form.scope
        evaluator.names |= migration.rename_keys(form.options | self.options)
        evaluator.names |= form.operand_formats
        scope = {
            spec.name: _read_operand(spec, operand, effects)
            for spec, operand in zip(operand_specs, self.operands, strict=True)
        }

        def execute_body(scope: Scope) -> Scope:
            scope = migration.rename_keys(scope)
            evaluator.execute_body(form.entry.get_fragment("body"), scope)
            return migration.restore_keys(scope)

        scope = (
            _execute_elementwise(execute_body, operand_specs, scope, form.entry)
            if form.entry.spec.elementwise
            else execute_body(scope)
        )
        for domain_error in evaluator.domain_errors:
            effects.add_fault(domain_error.condition, partial(_describe_domain_error, domain_error))
        for spec, operand in zip(operand_specs, self.operands, strict=True):
            if spec.writes:
                try:
                    operand.write_value(effects, _pack_operand(spec, scope[spec.name]))
                except Error as error:  # `locate_errors` would search the spec file on every execution
                    error.location = error.location or form.entry.locate_key("operands", spec.name)
                    raise


def _describe_domain_error(domain_error: DomainError, details: Sequence[int]) -> str:
    return f"the spec's result is undefined ({domain_error.location}): {domain_error.message}"


def _read_operand(spec: OperandSpec, operand: Operand, effects: Effects) -> Value:
    """Return the value of `operand`, as a list if `spec` is packed. An output's elements start as None."""
    width = spec.format.width
    elements: list[EncodedValue | None] = [None] * (spec.count or 1)
    if spec.reads:
        word = operand.read_value(effects)
        elements = [
            EncodedValue(spec.format, extract_bits(word, index * width, width))
            for index in range(len(elements))
        ]
    return elements if spec.count else elements[0]


def _execute_elementwise(
    execute_body: Callable[[Scope], Scope],
    operand_specs: Sequence[OperandSpec],
    scope: Scope,
    entry: Entry,
) -> Scope:
    """Call `execute_body` for each element index `i`. Scalar inputs in `scope` are broadcast."""
    counts = {spec.count for spec in operand_specs if spec.count or spec.writes} or {None}
    if len(counts) > 1:
        types = ", ".join(spec.type for spec in operand_specs if spec.count or spec.writes)
        raise Error(
            f"`elementwise` requires outputs and packed inputs with equal element counts, got {types}",
            entry.locate_key("operands"),
        )
    count = counts.pop()
    if count is None:
        return execute_body(scope | {"i": 0})
    element_scopes = [
        execute_body(
            {"i": index}
            | {
                spec.name: scope[spec.name][index] if spec.count else scope[spec.name]
                for spec in operand_specs
            }
        )
        for index in range(count)
    ]
    return {spec.name: [result[spec.name] for result in element_scopes] for spec in operand_specs}


def _pack_operand(spec: OperandSpec, value: Value) -> Int:
    elements = values.require_sequence(value) if spec.count else [value]
    if len(elements) != (spec.count or 1):
        raise Error(f"operand `{spec.name}` has {spec.count} elements, but the body assigns {len(elements)}")
    return concatenate_bits((_encode_element(spec, element), spec.format.width) for element in elements)


def _encode_element(spec: OperandSpec, value: Value) -> Int:
    """Encode `value` in the format of `spec`. An integer wraps; a float must already be rounded to it."""
    fmt = spec.format
    if value is None:
        raise Error(f"the body must assign every element of operand `{spec.name}` on every path")
    if isinstance(value, EncodedValue) and (value.format == fmt or fmt.name == f"b{value.format.width}"):
        return value.encoding
    if isinstance(fmt, IntegerFormat):
        return encode_integer(fmt, values.require_integer(value))
    hint = f"Round it with `{spec.name.upper()}(...)`, or build it from an encoding with `frombits`."
    raise Error(
        f"operand `{spec.name}` is {fmt.name}, but the body assigns {values.describe_value(value)}", hint=hint
    )
