"""Encodes the operand of a wait instruction, and decodes the limit that it sets for each counter."""

from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.amd.syntax import Call, Expression
from isa_sim.ir.integers import all_ones
from isa_sim.language.expressions import Scope
from isa_sim.specs.form import Form
from isa_sim.support.errors import Error, format_suggestion

_CounterFields = dict[str, tuple[int, ...]]  # the bits of the operand that hold each counter, lowest first


def _list_bits(low: int, width: int) -> tuple[int, ...]:
    return tuple(range(low, low + width))


_DEPENDENCY_FIELDS: _CounterFields = {
    "depctr_sa_sdst": (0,),
    "depctr_va_vcc": (1,),
    "depctr_vm_vsrc": _list_bits(2, 3),
    "depctr_hold_cnt": (7,),
    "depctr_va_ssrc": (8,),
    "depctr_va_sdst": _list_bits(9, 3),
    "depctr_va_vdst": _list_bits(12, 4),
}
_FIELDS_BY_MNEMONIC: dict[str, _CounterFields] = {
    "s_waitcnt": {
        "vmcnt": (*_list_bits(0, 4), 14, 15),
        "expcnt": _list_bits(4, 3),
        "lgkmcnt": _list_bits(8, 4),
    },
    "s_waitcnt_vscnt": {"vscnt": _list_bits(0, 6)},
    "s_wait_alu": _DEPENDENCY_FIELDS,
    "s_waitcnt_depctr": _DEPENDENCY_FIELDS,
    "s_wait_kmcnt": {"kmcnt": _list_bits(0, 5)},
    **{f"s_wait_{name}": {name: _list_bits(0, 6)} for name in ("loadcnt", "storecnt", "dscnt", "xcnt")},
    **{
        f"s_wait_{name}_dscnt": {name: _list_bits(8, 6), "dscnt": _list_bits(0, 6)}
        for name in ("loadcnt", "storecnt")
    },
}


_GFX11_WAITCNT_FIELDS = {"expcnt": _list_bits(0, 3), "lgkmcnt": _list_bits(4, 6), "vmcnt": _list_bits(10, 6)}


def _get_fields(mnemonic: str, features: Scope) -> _CounterFields:
    if mnemonic == "s_waitcnt" and features["gen"] == 11:
        return _GFX11_WAITCNT_FIELDS
    return _FIELDS_BY_MNEMONIC.get(mnemonic, {})


def decode_wait_limits(mnemonic: str, operand: int, features: Scope) -> dict[str, int]:
    """Return the limit for each counter that `mnemonic` with the encoded `operand` waits for."""
    # RDNA4 ignores the operand of `s_waitcnt`, and waits for every counter to reach 0.
    if mnemonic == "s_waitcnt" and features["gen"] >= 12:
        return {name: 0 for fields in _FIELDS_BY_MNEMONIC.values() for name in fields}
    fields = _get_fields(mnemonic, features)
    limits = {
        name: sum((operand >> bit & 1) << index for index, bit in enumerate(bits))
        for name, bits in fields.items()
    }
    return {name: limit for name, limit in limits.items() if limit != all_ones(len(fields[name]))}


def encode_named_counters(
    expression: Expression, form: Form, symbols: SymbolTable, line: int, operand: int = 0xFFFF
) -> int | None:
    """Return `operand` with the limits in `expression`, such as `vmcnt(0) & lgkmcnt(0)`, inserted.

    Return None if `expression` does not have this syntax.
    """
    if not isinstance(expression, Call):
        return None
    if expression.name in ("&", "|"):
        for part in expression.args:
            if (encoded := encode_named_counters(part, form, symbols, line, operand)) is None:
                return None
            operand = encoded
        return operand
    if not expression.name.isidentifier():
        return None
    name, valid_names = expression.name, form.scope.get("fields", [])
    if name not in valid_names:
        raise Error(f"unknown counter `{name}`", expression.location, format_suggestion(name, valid_names))
    bits = _get_fields(form.mnemonic, form.scope).get(name)
    if bits is None or (form.mnemonic == "s_waitcnt" and form.scope["gen"] >= 12):
        return operand
    limit = symbols.evaluate_integer(expression.args[0], line)
    if len(expression.args) != 1 or limit not in range(1 << len(bits)):
        raise Error(
            f"counter `{name}` requires one integer from 0 to {all_ones(len(bits))}", expression.location
        )
    for index, bit in enumerate(bits):
        operand = operand & ~(1 << bit) | (limit >> index & 1) << bit
    return operand
