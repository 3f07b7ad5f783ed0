"""Reads the modifiers that follow the operands of an instruction, and rejects those that are not consumed."""

import itertools
from collections.abc import Callable, Sequence
from typing import NoReturn

from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.amd.syntax import Call, Modifier, Name
from isa_sim.language.expressions import Scope
from isa_sim.support.errors import Error, format_suggestion

# LLVM requires the modifiers in this order.
MODIFIER_ORDER = (
    *("idxen", "offen", "offset", "offset0", "offset1", "scale_offset", "glc", "th", "scope", "nv", "lds"),
    *("bitop3", "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "byte_sel", "clamp"),
    *(
        "mul",
        "div",
        "scale_sel",
        "dst_sel",
        "dst_unused",
        "src0_sel",
        "src1_sel",
        "quad_perm",
        "row_shl",
        "row_shr",
    ),
    *(
        "row_ror",
        "row_mirror",
        "row_half_mirror",
        "row_share",
        "row_xmask",
        "row_newbcast",
        "row_bcast",
        "wave_shl",
        "wave_shr",
        "wave_rol",
        "wave_ror",
        "dpp8",
        "row_mask",
        "bank_mask",
    ),
    "bound_ctrl",
    "fi",
)
_UNORDERED_CACHE_FLAGS = ("slc", "dlc", "sc0", "sc1", "nt")  # in any order, at the position of `glc`
_OPTION_RANGES = {
    "bound_ctrl": range(2),
    "fi": range(2),
    "byte_sel": range(4),
    "scale_sel": range(16),
    "bitop3": range(256),
}
_OUTPUT_MODIFIERS = {"mul": {1: 0, 2: 1, 4: 2}, "div": {1: 0, 2: 3}}  # the OMOD field for each factor
_MAX_LIST_LENGTH = 4


class ModifierReader:
    """Returns the values of an instruction's modifiers, and records which names the encoding supports."""

    def __init__(self, modifiers: Sequence[Modifier], symbols: SymbolTable, line: int) -> None:
        self._symbols, self._line = symbols, line
        self.by_name: dict[str, Modifier] = {}
        for modifier in modifiers:
            if modifier.name in self.by_name:
                raise Error(f"duplicate modifier `{modifier.name}`", modifier.location)
            self.by_name[modifier.name] = modifier
        self._supported_names: set[str] = set()

    def _consume_modifier(self, name: str) -> Modifier | None:
        """Record `name` as supported, and return its modifier, or None if the instruction omits it."""
        self._supported_names.add(name)
        return self.by_name.get(name)

    def read_flag(self, name: str) -> bool:
        """Return whether the instruction has the modifier `name`, which must have no value."""
        if (modifier := self._consume_modifier(name)) and modifier.value:
            raise Error(f"modifier `{name}` is a flag and does not accept a value", modifier.location)
        return modifier is not None

    def read_integer(self, name: str, default: int, valid_range: range) -> int:
        """Return the value of modifier `name`, which must be in `valid_range`, or `default` if omitted."""
        if not (modifier := self._consume_modifier(name)):
            return default
        if (
            not modifier.value
            or (value := self._symbols.evaluate_integer(modifier.value, self._line)) not in valid_range
        ):
            description = f"an integer from {valid_range[0]} to {valid_range[-1]}"
            if valid_range.step > 1 or len(valid_range) == 1:
                description = f"the value {' or '.join(map(str, valid_range))}"
            raise Error(f"modifier `{name}` requires {description}", modifier.location)
        return value

    def read_keyword(self, name: str, default: str, choices: Sequence[str]) -> str:
        """Return the value of modifier `name`, which must be in `choices`, or `default` if omitted."""
        if not (modifier := self._consume_modifier(name)):
            return default
        text = modifier.value.text if isinstance(modifier.value, Name) else ""
        if text not in choices:
            raise Error(
                f"modifier `{name}` must be one of {', '.join(choices)}",
                modifier.location,
                format_suggestion(text, choices),
            )
        return text

    def read_list(self, name: str, default: Sequence[int | None], limit: int = 2) -> list[int]:
        """Return the entries of modifier `name`, each less than `limit`, or `default` if it is omitted.

        A list that is shorter than `default` is padded with zeros, as in LLVM. An entry whose default is None
        must be 0.
        """
        if not (modifier := self._consume_modifier(name)):
            return [item or 0 for item in default]
        is_list = isinstance(modifier.value, Call) and modifier.value.name == "["
        expressions = modifier.value.args if isinstance(modifier.value, Call) and is_list else ()
        items = [self._symbols.evaluate_integer(expression, self._line) for expression in expressions]
        max_length = max(_MAX_LIST_LENGTH, len(default))
        if not 0 < len(items) <= max_length or not all(item in range(limit) for item in items):
            hint = f"For example: `{name}:[{','.join('0' for _ in default)}]`."
            raise Error(
                f"modifier `{name}` requires a list of 1 to {max_length} integers from 0 to {limit - 1}",
                modifier.location,
                hint,
            )
        for index, item in enumerate(items):
            if item and (index >= len(default) or default[index] is None):
                raise Error(
                    f"entry {index} of `{name}` must be 0 for this instruction, got {item}",
                    expressions[index].location,
                )
        return (items + [0] * len(default))[: len(default)]

    def read_output_modifier(self) -> int:
        """Return the OMOD field that `mul:` or `div:` encodes, or 0 if the instruction has neither."""
        modifiers = [modifier for name in _OUTPUT_MODIFIERS if (modifier := self._consume_modifier(name))]
        if not modifiers:
            return 0
        modifier, fields = modifiers[-1], _OUTPUT_MODIFIERS[modifiers[-1].name]
        factor = self._symbols.evaluate_integer(modifier.value, self._line) if modifier.value else None
        if len(modifiers) > 1 or factor is None or factor not in fields:
            raise Error("the output modifier must be one of `mul:2`, `mul:4` and `div:2`", modifier.location)
        return fields[factor]

    def read_options(self, defaults: Scope) -> Scope:
        """Return the value of each spec option in `defaults`, whose default determines its type.

        An option whose default is None does not exist in this form, and is omitted.
        """
        readers: dict[type, Callable[[str], object]] = {
            bool: lambda name: self.read_flag(name) or (defaults[name] and self._reject_omission(name)),
            int: lambda name: self.read_integer(
                name, defaults[name], _OPTION_RANGES.get(name, range(1 << 16))
            ),
            dict: lambda name: self._read_table_option(name, defaults[name]),
            list: lambda name: self.read_list(name, defaults[name]),
        }
        return {
            name: self.read_output_modifier() if name == "omod" else readers[type(value)](name)
            for name, value in defaults.items()
            if type(value) in readers
        }

    def _read_table_option(self, name: str, table: Scope) -> object:
        """Return the value of option `name`, whose default `table` is a group, keywords or a range."""
        if "group" in table:
            options = self.read_options(table["group"])
            hint, is_system_scope = options.get("th", ""), options.get("scope") == "SCOPE_SYS"
            # These hints have one encoding, whose meaning depends on the scope.
            if hint.endswith(("_LU", "_WB") if is_system_scope else "_BYPASS"):
                raise Error(f"`th:{hint}` is invalid with `scope:{options['scope']}`")
            return options
        if "keywords" in table:
            return self.read_keyword(
                name, table.get("default", ""), table["keywords"]
            ) or self._reject_omission(name)
        return self.read_integer(name, 0, range(table["from"], table["below"]))

    def _reject_omission(self, name: str) -> NoReturn:
        raise Error(f"these operands require the modifier `{name}`")

    def check_order_and_usage(self, mnemonic: str) -> None:
        """Raise an error if a modifier of `mnemonic` is out of order or was not consumed."""
        ranks = {
            name: MODIFIER_ORDER.index("glc" if name in _UNORDERED_CACHE_FLAGS else name)
            for name in self.by_name
            if name in MODIFIER_ORDER or name in _UNORDERED_CACHE_FLAGS
        }
        for first, second in itertools.pairwise(ranks):
            if ranks[first] > ranks[second]:
                raise Error(f"modifier `{second}` must precede `{first}`", self.by_name[second].location)
        for name, modifier in self.by_name.items():
            if name not in self._supported_names:
                hint = format_suggestion(name, self._supported_names) if self._supported_names else None
                raise Error(
                    f"`{mnemonic}` does not accept the modifier `{name}` in this encoding",
                    modifier.location,
                    hint,
                )
