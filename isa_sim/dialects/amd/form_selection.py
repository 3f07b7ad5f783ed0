"""Orders the forms of an overloaded mnemonic by how well they match an instruction's text."""

import re
from collections.abc import Iterator, Sequence

from isa_sim.dialects.amd.syntax import Call, Expression, Modifier, Name
from isa_sim.language.expressions import Scope
from isa_sim.language.values import Value
from isa_sim.specs.form import Form

_SCALAR_REGISTER = re.compile(r"(?:s|ttmp)[0-9]+|m0|null|(?:vcc|exec)_(?:lo|hi)|[%$].*")


def iter_options(options: Scope) -> Iterator[tuple[str, Value]]:
    """Yield the name and the default of each of `options`, with each group replaced by its members."""
    for name, default in options.items():
        if isinstance(default, dict) and "group" in default:
            yield from iter_options(default["group"])
        else:
            yield name, default


def list_required_modifiers(form: Form) -> list[list[str]]:
    """Return the alternative texts, such as `offen`, of each modifier that selects `form`."""
    return [
        [name] if default is True else [f"{name}:{keyword}" for keyword in default["keywords"]]
        for name, default in iter_options(form.options)
        if default is True or (isinstance(default, dict) and set(default) == {"keywords"})
    ]


def _is_scalar_register(expression: Expression) -> bool:
    if isinstance(expression, Call):
        return expression.name == "s["
    return isinstance(expression, Name) and bool(_SCALAR_REGISTER.fullmatch(expression.text))


def sort_forms(
    forms: Sequence[Form], operands: Sequence[Expression], modifiers: Sequence[Modifier]
) -> list[Form]:
    """Return `forms` with the best match for `operands` and `modifiers` first. Ties keep their order."""
    if len(forms) == 1:
        return list(forms)
    texts = {
        f"{modifier.name}:{modifier.value.text}" if isinstance(modifier.value, Name) else modifier.name
        for modifier in modifiers
    }

    def count_mismatches(form: Form) -> tuple[int, int]:
        required = list_required_modifiers(form)
        mismatch_count = sum(texts.isdisjoint(alternatives) for alternatives in required)
        for spec, operand in zip(form.operand_specs, operands, strict=False):
            mismatch_count += ("off" in spec.qualifiers) != (
                isinstance(operand, Name) and operand.text == "off"
            )
            mismatch_count += "immediate" in spec.qualifiers and _is_scalar_register(operand)
        return mismatch_count, -len(required)

    return sorted(forms, key=count_mismatches)
