"""Editing of clauses, and the translation of `set` clauses that name a parameter."""

import ast
import re
from collections.abc import Collection
from dataclasses import replace

from isa_sim.claims.clauses import Clause, Clauses
from isa_sim.claims.port_bindings import split_set_clause
from isa_sim.claims.port_inference.parameter_index import ParameterIndex
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.numbers.formats import FLOAT_FORMATS, IntegerFormat, resolve_format
from isa_sim.support.source import Source

_DECIMAL_LITERAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def add_clause(clauses: Clauses, kind: str, text: str) -> None:
    clauses.all.append(Clause(kind, SourceFragment(text, Source("<inferred>", text))))


def replace_clause(clauses: Clauses, clause: Clause, text: str) -> Clause:
    """Give `clause` the body `text` in `clauses`, or append it if it is new. Return the resulting clause."""
    new_clause = Clause(clause.kind, replace(clause.body, text=text))
    index = clauses.all.index(clause) if clause in clauses.all else len(clauses.all)
    clauses.all[index : index + 1] = [new_clause]
    return new_clause


def resolve_set_clauses(clauses: Clauses, index: ParameterIndex, claim_names: Collection[str]) -> None:
    """Translate the parameter names in the `set` clauses among `clauses` to the storage names of `index`.

    A decimal number is rounded to the format of the float parameter that it is assigned to by name. Each of
    the undefined `claim_names` that is a parameter with a constant value gets a `let`.
    """
    for clause in clauses.get_by_kind("set"):
        storage, value = split_set_clause(clause)
        storage_name, text = index.translate_name(storage.text), value.text
        if (parameter := index.find_parameter(storage.text)) and parameter.kind != "pointer":
            format_name = parameter.value_type.format_name
            is_named = not index.is_assembly and storage_name != storage.text
            is_float = format_name in FLOAT_FORMATS and parameter.value_type.element_count == 1
            if is_named and is_float and _DECIMAL_LITERAL.fullmatch(text):
                text = f"{format_name}({text})"
            if (
                parameter.kind == "unknown"
                and _DECIMAL_LITERAL.fullmatch(text)
                and not text.lstrip("+-").isdigit()
            ):
                format_name, text = "f32", f"f32({text})"  # as Triton passes a Python float
            for name in claim_names:
                if index.find_parameter(name) is parameter and _is_exact_constant(text, format_name):
                    add_clause(clauses, "let", f"{name} = {text}")
            text = value.text if parameter.kind == "unknown" else text
        if (storage_name, text) != (storage.text, value.text):
            replace_clause(clauses, clause, f"{storage_name} = {text}")


def _is_exact_constant(text: str, format_name: str | None) -> bool:
    """Return whether the expression `text` keeps its value if it is stored in the format `format_name`."""
    if re.fullmatch(rf"{format_name or 'f32'}\([^()]*\)", text):
        return True
    fmt = resolve_format(format_name or "s32")
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return False
    return isinstance(fmt, IntegerFormat) and isinstance(value, int) and fmt.min <= value <= fmt.max
