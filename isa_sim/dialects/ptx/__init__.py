"""The dialect for NVIDIA's PTX."""

import re
from collections.abc import Hashable

from isa_sim.dialects.base import Dialect, InlineAsmRules, RegisterConstraint
from isa_sim.dialects.ptx.assembler import assemble_source
from isa_sim.dialects.ptx.state_spaces import WINDOW_BASE_ADDRESSES
from isa_sim.dialects.ptx.types import CONSTRAINT_TYPES, REGISTER_WIDTHS, is_type
from isa_sim.specs.vocabulary import Vocabulary
from isa_sim.support.comments import C_COMMENT

_VOCABULARY = Vocabulary(
    qualifiers=(
        *("constant", "register", "byte", "wider", "packed", "vector", "pair", "single", "sink", "address"),
        *(
            "parameter",
            "symbol",
            "plain",
            "evictable",
            "prefetchable",
            "hintable",
            "sparse",
            "leaky",
            "converted",
            *WINDOW_BASE_ADDRESSES,
        ),
    ),
    state_names=(
        "CC.CF",
        "return address",
        "async group",
        "sink mask",
        *(f"{space} window" for space in WINDOW_BASE_ADDRESSES),
    ),
    traits=("needs_launch", "allowed_constants"),
)
# ptxas treats these modifiers as a part of the opcode, so they must follow it directly.
_OPCODE = re.compile(
    r"(?:shf\.\w+|\w+\.pack|cp\.async(?:\.(?:commit|wait)_\w+)?|bar(?:rier)?(?:\.cta)?(?:\.(?:warp|red|arrive))?)(?=\.|$)|[^.]*"
)


def _normalize_mnemonic(mnemonic: str) -> Hashable:
    """Return a key for `mnemonic` that, like ptxas, ignores the order of all modifiers except types.

    A copy has two state spaces, whose order matters too.
    """
    opcode = next(_OPCODE.finditer(mnemonic))[0]
    modifiers = mnemonic[len(opcode) :].split(".")[1:]
    spaces = [modifier for modifier in modifiers if modifier.startswith(("shared", "global"))]
    other_modifiers = sorted(modifier for modifier in modifiers if not is_type(modifier))
    return opcode, tuple(filter(is_type, modifiers)), tuple(spaces), tuple(other_modifiers)


def _get_predefined_macros(target: str) -> dict[str, str]:
    architecture = re.match(r"sm_(\d+)", target)
    return {"__CUDA_ARCH__": f"{architecture[1]}0"} if architecture else {}


# PTX registers are virtual, so there are no hard registers.
_INLINE_ASM_RULES = InlineAsmRules(
    register_constraints={
        # From sm_100 on, nvcc has one register class per width, which integers and floats share.
        letter: RegisterConstraint(f"b{REGISTER_WIDTHS[name]}", REGISTER_WIDTHS[name], name.startswith("f"))
        for letter, name in CONSTRAINT_TYPES.items()
    },
    immediate_letters="ni",
    get_predefined_macros=_get_predefined_macros,
    private_store_pattern=r"\.(?:local|param|shared)\b",
)
DIALECT = Dialect(
    "ptx",
    assemble_source,
    _VOCABULARY,
    C_COMMENT,
    _INLINE_ASM_RULES,
    _normalize_mnemonic,
    supports_launch=True,
)
