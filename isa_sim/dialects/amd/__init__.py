"""The dialect for AMD GPU assembly, in LLVM's syntax."""

from isa_sim.dialects.amd.assembler import assemble_source
from isa_sim.dialects.amd.registers import MODE_FIELDS
from isa_sim.dialects.amd.syntax import split_encoding_suffix
from isa_sim.dialects.base import Dialect, InlineAsmRules, RegisterConstraint
from isa_sim.specs.vocabulary import Vocabulary
from isa_sim.support.comments import C_COMMENT

_VOCABULARY = Vocabulary(
    qualifiers=(
        *("neg", "vector", "scalar", "register", "inline", "no_inline", "literal", "immediate", "mask"),
        *("implied", "apart", "whole", "mixed", "data", "hwreg", "counters", "off", "null", "return"),
        *("message", "unmasked", "accumulator", "indexed", "gpr_idx"),
    ),
    state_names=(
        "exec",
        "vcc",
        "scc",
        "pc",
        "barrier_signaled",
        *("m0", "shared base", "private base", "flat_scratch", "async group"),
        "MODE",
        *(f"MODE.{name}" for name in MODE_FIELDS),
    ),
    encoding_words=(
        *("vop1", "vop2", "vopc", "vop3", "vop3p", "sop", "no_e32", "no_e64", "no_sdwa", "no_dpp"),
        *("memory", "smem", "ds"),
        *(
            "op_sel",
            "named_halves",
            "no_halves",
            "clears",
            "one_scalar",
            "reads_vcc",
            "no_abs",
            "no_suffix",
            "leaves",
        ),
    ),
    traits=("fields", "needs_launch"),
)
_INLINE_ASM_RULES = InlineAsmRules(
    register_constraints={letter: RegisterConstraint(letter) for letter in "vsa"},
    immediate_letters="niIJABC",
    # A clobber list cannot name the mode registers.
    hard_register_pattern=r"[vsa]\d+|(?:vcc|exec)_(?:lo|hi)|scc|m0",
    restorable_register_pattern=r"(?:vcc|exec)_(?:lo|hi)|scc|m0",
    reserved_register_pattern=r"exec_(?:lo|hi)|m0",
    register_pair_names={f"{pair}_{half}": pair for pair in ("vcc", "exec") for half in ("lo", "hi")},
)
DIALECT = Dialect(
    "amd",
    assemble_source,
    _VOCABULARY,
    f"{C_COMMENT}|;.*",
    _INLINE_ASM_RULES,
    lambda mnemonic: split_encoding_suffix(mnemonic)[0],
    supports_launch=True,
)
