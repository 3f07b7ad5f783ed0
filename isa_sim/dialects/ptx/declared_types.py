"""The formats that the declarations of PTX parameters and registers determine."""

from collections.abc import Sequence

from isa_sim.dialects.ptx.scopes import Scope, Symbol, TypedRegister
from isa_sim.dialects.ptx.types import REGISTER_WIDTHS
from isa_sim.machine.signature import Parameter, Signature, ValueType

# Integer types determine no format: compilers declare signed integers, pointers and packed values as `.u32`.
_FLOAT_FORMATS = {"f16": "f16", "f16x2": "f16", "f32": "f32", "f64": "f64"}
_UNDECLARED_TYPE = ValueType("undeclared")


def _describe_symbol(symbol: Symbol) -> ValueType:
    declared_type = symbol if isinstance(symbol, TypedRegister) else symbol.declared_type
    format_name, width = _FLOAT_FORMATS.get(declared_type.element_type), symbol.register.width
    element_count = width // REGISTER_WIDTHS[format_name] if format_name else 1
    return ValueType(f".{declared_type.element_type}", format_name, element_count, width)


def build_signature(
    function_name: str, names: Sequence[str], parameters: Sequence[Symbol], results: Sequence[Symbol]
) -> Signature:
    """Return the signature of a function whose `parameters` have `names`, unless they have no declaration."""
    items = [
        Parameter(name, f"arg{index}", _describe_symbol(symbol))
        for index, (name, symbol) in enumerate(zip(names, parameters, strict=False))
    ]
    items += [
        Parameter(None, f"arg{index}", _UNDECLARED_TYPE) for index in range(len(names), len(parameters))
    ]
    items += [Parameter(None, "ret", _describe_symbol(results[0]))] if len(results) == 1 else []
    return Signature(function_name, tuple(items), is_assembly=True)


def find_register_type(scope: Scope, step_index: int, name: str) -> ValueType | None:
    """Return the type of the register `name`, if `scope` has declared it by `step_index`."""
    symbol = scope.find_symbol(name, step_index)
    return _describe_symbol(symbol) if isinstance(symbol, TypedRegister) else None
