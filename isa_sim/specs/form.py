"""An instruction form: one mnemonic of an entry on one target, with its legality and its operands."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from isa_sim.language.expressions import Scope
from isa_sim.language.statements import BodyEvaluator, SpecFunction
from isa_sim.language.values import FORMAT_TYPES, Value, require_constant
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.numbers.formats import Format, resolve_format
from isa_sim.specs.entry import Entry
from isa_sim.support import limits
from isa_sim.support.errors import Error, locate_errors

_PACKED_TYPE = re.compile(r"(.+?)x([1-9][0-9]{0,3})")


@dataclass(frozen=True)
class OperandSpec:
    """The declaration of an operand in a spec. The dialect interprets its `qualifiers`."""

    name: str
    reads: bool
    writes: bool
    type: str
    format: Format
    count: int | None  # the number of packed elements, or None for a scalar
    qualifiers: frozenset[str]

    @property
    def width(self) -> int:
        return self.format.width * (self.count or 1)


def parse_type(name: str, aliases: dict[str, str]) -> tuple[Format, int | None]:
    """Return the element format and count of the type `name`, such as `f16x2`. A scalar's count is None."""
    name = aliases.get(name, name)
    if match := _PACKED_TYPE.fullmatch(name):
        fmt = resolve_format(aliases.get(match[1], match[1]))
        limits.check_limit(fmt.width * int(match[2]), limits.MAX_VALUE_BITS, "bits in an operand")
        return fmt, int(match[2])
    return resolve_format(name), None


@lru_cache(4096)
def _collect_names(tree: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def find_referenced_names(roots: Iterable[ast.AST], functions: Scope) -> frozenset[str]:
    """Return the names in `roots` and in each of `functions` that they call, directly or indirectly."""
    trees, names = list(roots), set[str]()
    for tree in trees:
        for name in _collect_names(tree) - names:
            names.add(name)
            if isinstance(function := functions.get(name), SpecFunction):
                trees.append(function.definition)
    return frozenset(names)


@dataclass(frozen=True, eq=False)
class Form:
    """One `mnemonic` of `entry` on one target. The entry's expressions are evaluated on demand."""

    entry: Entry
    mnemonic: str
    choice_bindings: Scope  # the choices and optional modifiers that produce `mnemonic`
    global_scope: Scope  # the dialect's functions and the target features
    type_aliases: dict[str, str]

    @cached_property
    def scope(self) -> Scope:
        """The names that are visible in the body, except for operands and options."""
        migration = self.entry.migration
        scope = self.global_scope | migration.rename_keys(self.choice_bindings)
        evaluator = BodyEvaluator(scope)
        for name in self.entry.spec.let:
            value = evaluator.evaluate_fragment(self.entry.get_fragment("let", name), {})
            variable_name = migration.rename_variable(name)
            scope[variable_name] = evaluator.names[variable_name] = value
        return scope

    @cached_property
    def referenced_names(self) -> frozenset[str]:
        return find_referenced_names(self.entry.get_fragment("body").statements, self.global_scope)

    def evaluate_expression(self, *path: str) -> Value:
        """Evaluate the entry's expression at the key `path` in the scope of this form."""
        return BodyEvaluator(self.scope).evaluate_fragment(self.entry.get_fragment(*path), {})

    def evaluate_condition(self, *path: str) -> bool:
        value = self.evaluate_expression(*path)
        with locate_errors(self.entry.locate_key(*path)):
            return bool(value if isinstance(value, str | None) else require_constant(value))

    @cached_property
    def is_selected(self) -> bool:
        """Whether the entry's `only` condition selects this mnemonic."""
        return "only" not in self.entry.spec.model_fields_set or self.evaluate_condition("only")

    @cached_property
    def illegal_reason(self) -> str | None:
        """The first `illegal` message whose condition is true, or None."""
        return next(
            (reason for reason in self.entry.spec.illegal if self.evaluate_condition("illegal", reason)), None
        )

    @cached_property
    def is_supported_by_target(self) -> bool:
        return "targets" not in self.entry.spec.model_fields_set or self.evaluate_condition("targets")

    @property
    def is_legal(self) -> bool:
        return self.is_selected and self.illegal_reason is None and self.is_supported_by_target

    @cached_property
    def evidence(self) -> Evidence:
        spec = self.entry.spec
        grades = [
            spec.evidence,
            *(grade for grade in spec.weaker if self.evaluate_condition("weaker", grade)),
        ]
        grade = min(grades, key=EVIDENCE_GRADES.index)
        return Evidence(grade, spec.chip if grade == "measured" else None)

    @cached_property
    def options(self) -> Scope:
        """The default value of each trailing modifier."""
        return {name: self.evaluate_expression("options", name) for name in self.entry.spec.options}

    def resolve_words(self, words: list[str]) -> list[Value]:
        """Replace each of `words` that names a choice or a `let` by its value."""
        bound_names = self.choice_bindings.keys() | self.entry.spec.let.keys()
        migration = self.entry.migration
        return [
            self.scope[migration.rename_variable(word)] if word in bound_names else word for word in words
        ]

    @cached_property
    def encoding(self) -> frozenset[str]:
        values = self.resolve_words(self.entry.spec.encoding.split())
        return frozenset(word for text in values if isinstance(text, str) for word in text.split())

    @cached_property
    def operand_specs(self) -> tuple[OperandSpec, ...]:
        """The operands in assembly order. An operand whose type evaluates to None is omitted."""
        operand_specs = []
        for name, declaration in self.entry.spec.operands.items():
            words = self.resolve_words(declaration.split())
            direction = words.pop(0) if words[:1] in (["out"], ["inout"]) else "in"
            with locate_errors(self.entry.locate_key("operands", name)):
                if not words or not isinstance(words[0], (str, type(None), *FORMAT_TYPES)):
                    raise Error(
                        f"operand `{name}` must be `[out|inout] TYPE [QUALIFIER...]`, got `{declaration}`"
                    )
                if words[0] is None:
                    continue
                type_name = words[0].name if isinstance(words[0], FORMAT_TYPES) else words[0]
                fmt, count = parse_type(type_name, self.type_aliases)
            qualifiers = frozenset(word for word in words[1:] if isinstance(word, str))
            operand_specs.append(
                OperandSpec(name, direction != "out", direction != "in", type_name, fmt, count, qualifiers)
            )
        return tuple(operand_specs)

    @cached_property
    def operand_formats(self) -> Scope:
        """The format of each operand, under its name in upper case."""
        return {spec.name.upper(): spec.format for spec in self.operand_specs}

    @cached_property
    def min_versions(self) -> list[str]:
        """The versions in the entry's `min_version` whose condition is true."""
        return [name for name in self.entry.spec.min_version if self.evaluate_condition("min_version", name)]

    @property
    def usage(self) -> str:
        return f"{self.mnemonic} {', '.join(operand.name for operand in self.operand_specs)}".strip()
