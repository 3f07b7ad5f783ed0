"""Selects the spec form of an instruction, checks it against the module's header, and binds its operands."""

from itertools import accumulate
from typing import NamedTuple

from isa_sim.dialects.base import AssemblyRequest
from isa_sim.dialects.constant_expressions import Integer
from isa_sim.dialects.ptx import cache_hints, syntax
from isa_sim.dialects.ptx.binding import OperandBinder
from isa_sim.dialects.ptx.header import Header, Version
from isa_sim.dialects.ptx.scopes import TypedRegister
from isa_sim.machine.operands import Operand
from isa_sim.specs.form import Form
from isa_sim.support.errors import Error

_MAX_OPCODE_PARTS = 4  # as in `ldmatrix.sync.aligned.m16n16`


class _OperandShape(NamedTuple):
    """The properties of an instruction's operands that select one of the forms of its mnemonic."""

    operand_count: int  # without a cache policy
    accesses_parameter: bool  # an operand is `[name]` for a parameter that is stored in a register
    ends_with_predicate: bool


def needs_launch(form: Form) -> bool:
    """Return whether `form` involves other threads, so that only a program with a launch can use it."""
    return "needs_launch" in form.entry.spec.let and bool(form.scope["needs_launch"])


class FormSelector:
    """Selects the forms of the instructions of one module. As in ptxas, its `header` must permit them."""

    def __init__(self, request: AssemblyRequest, header: Header) -> None:
        self._request, self._header = request, header
        self._forms: dict[tuple[str, _OperandShape], Form] = {}

    def bind_instruction(
        self, instruction: syntax.Instruction, binder: OperandBinder
    ) -> tuple[Form, list[Operand]]:
        """Return the form of `instruction`, and the operands that correspond to its operand specs."""
        mnemonic, operands = instruction.mnemonic, list(instruction.operands)
        policy = operands.pop() if operands and cache_hints.has_policy_operand(mnemonic.text) else None
        shape = _get_operand_shape(operands, binder)
        if (mnemonic.text, shape) not in self._forms:
            self._forms[mnemonic.text, shape] = self._select_form(mnemonic, shape)
        form = self._forms[mnemonic.text, shape]
        _check_operands(form, operands)
        if policy:
            binder.bind_operand(policy, cache_hints.POLICY_SPEC)
        return form, list(map(binder.bind_operand, operands, form.operand_specs))

    def _select_form(self, mnemonic: syntax.Name, shape: _OperandShape) -> Form:
        target, header = self._request.target, self._header
        form = declared_form = self._find_form_on_target(target, mnemonic, shape)
        if header.target and header.target != target:
            try:
                declared_form = self._find_form_on_target(header.target, mnemonic, shape)
            except Error:
                message = f"the file's `.target` does not permit `{mnemonic.text}`"
                raise Error(message, mnemonic.location, f"Write `.target {target}`.") from None
        if header.version:
            _check_version(header, mnemonic, declared_form)
        if needs_launch(form) and not self._request.launch:
            raise Error(
                f"`{mnemonic.text}` involves other threads, so the program needs a `launch` clause",
                mnemonic.location,
                "Give the dimensions of the launch, as in `//@ launch grid=1 block=32`.",
            )
        return form

    def _find_form_on_target(self, target: str, mnemonic: syntax.Name, shape: _OperandShape) -> Form:
        catalog, base_mnemonic = self._request.catalog, cache_hints.remove_cache_hints(mnemonic.text)
        if not catalog.find_matching_forms(base_mnemonic, target):
            for opcode in accumulate(base_mnemonic.split(".")[:_MAX_OPCODE_PARTS], "{}.{}".format):
                for opcode_form in catalog.find_matching_forms(opcode, target):
                    if reason := opcode_form.entry.spec.undefined:
                        raise Error(f"`{mnemonic.text}` cannot be emulated: {reason}", mnemonic.location)
        forms = catalog.resolve_mnemonic(base_mnemonic, target, mnemonic.location)
        candidates = [form for form in forms if len(form.operand_specs) == shape.operand_count]
        if not candidates:
            policy_count = cache_hints.has_policy_operand(mnemonic.text)
            counts = sorted({len(form.operand_specs) + policy_count for form in forms})
            raise Error(
                f"`{mnemonic.text}` takes {' or '.join(map(str, counts))} operands, "
                f"got {shape.operand_count + policy_count}",
                mnemonic.location,
                f"Write `{forms[0].usage}{', policy' * policy_count};`.",
            )
        form = min(candidates, key=lambda candidate: _count_mismatches(candidate, shape))
        cache_hints.check_cache_hints(mnemonic, form)
        return form


def _get_operand_shape(operands: list[syntax.Expression], binder: OperandBinder) -> _OperandShape:
    addresses = [operand for operand in operands if _is_compound(operand, "[")]
    accesses_parameter = any(
        variable and variable.space == "param" and not variable.spill_space
        for variable in map(binder.find_variable, addresses)
    )
    return _OperandShape(
        len(operands), accesses_parameter, bool(operands) and _is_predicate(operands[-1], binder)
    )


def _is_compound(operand: syntax.Expression, operator: str) -> bool:
    return isinstance(operand, syntax.Compound) and operand.operator == operator


def _is_predicate(operand: syntax.Expression, binder: OperandBinder) -> bool:
    if not isinstance(operand, syntax.Name):
        return _is_compound(operand, "!")
    symbol = binder.scope.find_symbol(operand.text, binder.step_index)
    if symbol is None:  # an undeclared register has the width of its earlier uses
        usage = binder.undeclared_registers.get(operand.text)
        return usage is not None and usage.exact_width == 1
    return isinstance(symbol, TypedRegister) and symbol.register.width == 1


def _count_mismatches(form: Form, shape: _OperandShape) -> int:
    specs = form.operand_specs
    accesses_parameter = any("parameter" in spec.qualifiers for spec in specs)
    ends_with_predicate = bool(specs) and specs[-1].type == "pred"
    return (accesses_parameter != shape.accesses_parameter) + (
        ends_with_predicate != shape.ends_with_predicate
    )


def _check_version(header: Header, mnemonic: syntax.Name, form: Form) -> None:
    versions = list(form.min_versions)
    if cache_hints.remove_cache_hints(mnemonic.text) != mnemonic.text:
        versions.append(cache_hints.CACHE_HINT_VERSION)
    if versions:
        header.require_version(max(versions, key=Version.from_string), mnemonic.text, mnemonic.location)


def _check_operands(form: Form, operands: list[syntax.Expression]) -> None:
    """Check the rules of `form` that the qualifiers of a single operand do not express."""
    vectors = [operand for operand in operands if _is_compound(operand, "{")]
    if len(vectors) > 1 and any("packed" in spec.qualifiers for spec in form.operand_specs):
        message = f"`{form.mnemonic}` accepts only one operand in braces, got {len(vectors)}"
        raise Error(message, vectors[1].location)
    if "allowed_constants" not in form.entry.spec.let:
        return
    for operand, spec in zip(operands, form.operand_specs, strict=True):
        allowed_values = form.scope["allowed_constants"].get(spec.name)
        match operand:
            case syntax.Number(location, Integer(value)) if allowed_values and value not in allowed_values:
                texts = list(map(str, allowed_values))
                texts = texts if len(texts) < 5 else [*texts[:2], "...", texts[-1]]
                raise Error(f"operand `{spec.name}` must be one of {', '.join(texts)}, got {value}", location)
