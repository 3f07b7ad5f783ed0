"""The dialect for the worker threads of Graphcore's IPU tile."""

from isa_sim.dialects.base import Dialect, InlineAsmRules, RegisterConstraint
from isa_sim.dialects.ipu.assembler import assemble_source
from isa_sim.dialects.ipu.forms import IMMEDIATE_QUALIFIER
from isa_sim.dialects.ipu.registers import CONTROL_REGISTERS
from isa_sim.specs.vocabulary import Vocabulary
from isa_sim.support.comments import C_COMMENT

_VOCABULARY = Vocabulary(
    qualifiers=("m", "a", "B", "BL", "BU", "step", "optional", "csr", "label", "body", "word", "top12"),
    qualifier_pattern=IMMEDIATE_QUALIFIER,
    state_names=[name.removeprefix("$") for name in CONTROL_REGISTERS],
    traits=("aux", "solo", "control", "two_words", "indirect", "implicit"),
)
_INLINE_ASM_RULES = InlineAsmRules(
    register_constraints={"r": RegisterConstraint("r")},
    immediate_letters="ni",
    long_width=32,
    hard_register_pattern=r"\$[ma]\d+",  # a clobber list cannot name the control registers
)
DIALECT = Dialect("ipu", assemble_source, _VOCABULARY, rf"{C_COMMENT}|#(?!\s*define).*", _INLINE_ASM_RULES)
