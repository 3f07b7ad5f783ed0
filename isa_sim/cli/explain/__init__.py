"""Implements `isa-sim explain`, which describes an instruction, a number format or a constant."""

import re
from collections.abc import Sequence
from pathlib import Path

from isa_sim.numbers.formats import find_format, reject_ambiguous_name
from isa_sim.support.errors import Error


def explain_topic(words: Sequence[str], target: str | None = None, specs: Sequence[Path] = ()) -> list[str]:
    """Return the lines that describe the constant, format or instruction that `words` names."""
    from isa_sim.cli.explain import constants

    topic, *arguments = " ".join(words).split() or [""]
    if re.match(r"[-+\N{MINUS SIGN}]?(\.?\d|inf$|nan$)", topic, re.IGNORECASE):
        if len(arguments) > 1:
            raise Error(
                f"expected at most one format after the number, got `{' '.join(arguments)}`",
                hint="For example: `explain 0x6408 f16`.",
            )
        return constants.explain_constant(topic, *arguments)
    reject_ambiguous_name(topic)
    if fmt := find_format(topic):
        from isa_sim.cli.explain import formats

        return (
            constants.explain_constant(arguments[0], topic)
            if len(arguments) == 1
            else formats.explain_format(fmt)
        )
    from isa_sim.cli.explain import instructions

    # Ignore any operands, so that `words` can be a complete line of assembly.
    return instructions.explain_instruction(topic.rstrip(";"), target, specs)
