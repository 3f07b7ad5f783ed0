"""Separates cache hints, which affect no value, from a mnemonic, and checks that a form accepts them.

They are not in the specs, where they would multiply the mnemonics of a load by 240.
"""

import re
from typing import NamedTuple

from isa_sim.dialects.ptx import syntax
from isa_sim.numbers.formats import resolve_format
from isa_sim.specs.form import Form, OperandSpec
from isa_sim.support.errors import Error

CACHE_HINT_VERSION = "7.4"
POLICY_SPEC = OperandSpec("policy", True, False, "b64", resolve_format("b64"), None, frozenset({"plain"}))


class _HintKind(NamedTuple):
    """A group of mutually exclusive hints. A form accepts them if one of its operands has `qualifier`."""

    qualifier: str
    min_sm_by_hint: dict[str, int]
    access_width: int | None = None  # in bits, if only one width accepts the hints


_POLICY_HINT = "L2::cache_hint"
_L1_PRIORITIES = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
_HINT_KINDS = (
    _HintKind("evictable", {f"L1::{priority}": 70 for priority in _L1_PRIORITIES}),
    _HintKind("hintable", {f"L2::evict_{priority}": 100 for priority in ("normal", "first", "last")}, 256),
    _HintKind("hintable", {_POLICY_HINT: 80}),
    _HintKind("prefetchable", {"L1::32B": 75, "L2::64B": 75, "L2::128B": 75, "L2::256B": 80}),
)
_KINDS_BY_HINT = {hint: kind for kind in _HINT_KINDS for hint in kind.min_sm_by_hint}
_HINT = re.compile(rf"\.({'|'.join(_KINDS_BY_HINT)})(?![\w:])")
_CACHE_OPCODES = ("prefetch", "applypriority", "createpolicy")  # their specs name these modifiers


def _list_cache_hints(mnemonic: str) -> list[str]:
    return [] if mnemonic.startswith(_CACHE_OPCODES) else _HINT.findall(mnemonic)


def remove_cache_hints(mnemonic: str) -> str:
    return _HINT.sub("", mnemonic) if _list_cache_hints(mnemonic) else mnemonic


def has_policy_operand(mnemonic: str) -> bool:
    """Return whether the last operand of `mnemonic` is a cache policy, which its form does not declare."""
    return _POLICY_HINT in _list_cache_hints(mnemonic)


def check_cache_hints(mnemonic: syntax.Name, form: Form) -> None:
    """Check that `form` and its target support the combination of cache hints in `mnemonic`."""
    hints, location = _list_cache_hints(mnemonic.text), mnemonic.location
    for index, hint in enumerate(hints):
        kind = _KINDS_BY_HINT[hint]
        if not any(kind.qualifier in spec.qualifiers for spec in form.operand_specs):
            raise Error(f"`{form.mnemonic}` does not accept the cache hint `.{hint}`", location)
        if conflicts := [other for other in hints[:index] if other in kind.min_sm_by_hint]:
            raise Error(f"the cache hints `.{conflicts[0]}` and `.{hint}` are mutually exclusive", location)
        if kind.access_width and all(spec.width != kind.access_width for spec in form.operand_specs):
            raise Error(f"the cache hint `.{hint}` requires a {kind.access_width}-bit access", location)
        if form.global_scope["sm"] < (min_sm := kind.min_sm_by_hint[hint]):
            raise Error(f"the cache hint `.{hint}` requires sm_{min_sm} or later", location)
