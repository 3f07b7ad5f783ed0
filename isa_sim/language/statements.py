"""The extensions for instruction bodies: statements, functions, bit slices and format attributes."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from isa_sim.ir.bits import blend_bits, concatenate_bits, extract_bits, insert_bits
from isa_sim.ir.integers import ONE, ZERO, Int, bit_length, build_constant, check_width
from isa_sim.language import approximate_functions, operators, values
from isa_sim.language.expressions import Evaluator, Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import EncodedValue, Value, format_constant, require_constant, require_integer
from isa_sim.numbers.approximations import Approximation
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat, resolve_format
from isa_sim.numbers.reals import Real
from isa_sim.support.errors import Error, format_suggestion


@dataclass(frozen=True)
class SpecFunction:
    """A function that a spec file defines with `def`."""

    definition: ast.FunctionDef
    fragment: SourceFragment

    @cached_property
    def approximations(self) -> dict[Hashable, Approximation]:
        """The cache of `approximate_function` for this definition, by its other arguments."""
        return {}

    @cached_property
    def parameter_names(self) -> list[str]:
        return [parameter.arg for parameter in self.definition.args.args]


def to_raw_bits(value: Value) -> Int:
    """Return the encoding of `value` if it has one. Otherwise `value` must be an integer, and is returned."""
    return value.encoding if isinstance(value, EncodedValue) else require_integer(value)


def _require_width(value: Value) -> int:
    """Return `value`, which must be a valid constant width or bit index."""
    width = require_constant(value)
    if width < 0:
        raise Error(f"a width or bit index cannot be negative, got {format_constant(width)}")
    check_width(width)
    return width


def _split_word(value: Value, fmt: Value, count: Value) -> list[EncodedValue]:
    """Implement `split`: unpack `count` elements of `fmt` from `value`, starting at bit 0."""
    fmt, word = values.require_format(fmt), to_raw_bits(value)
    check_width(_require_width(count) * fmt.width)
    return [
        EncodedValue(fmt, extract_bits(word, index * fmt.width, fmt.width))
        for index in range(require_constant(count))
    ]


def _join_items(items: Value, width: Value) -> Int:
    """Implement `join`: pack `items` into fields of `width` bits, starting at bit 0."""
    check_width(len(values.require_sequence(items)) * _require_width(width))
    return concatenate_bits((to_raw_bits(item), require_constant(width)) for item in items)


@lru_cache(256)
def get_format_attributes(fmt: Format) -> Scope:
    """Return the attributes of `fmt` that an instruction body can read, by name."""
    attributes: Scope = {"name": fmt.name, "width": fmt.width, "is_float": isinstance(fmt, FloatFormat)}
    if isinstance(fmt, IntegerFormat):
        attributes |= {"signed": fmt.signed, "min": fmt.min, "max": fmt.max}
    if isinstance(fmt, FloatFormat):
        attributes |= {
            name: getattr(fmt, name) for name in ("signed", "exponent_bits", "mantissa_bits", "bias")
        }
        attributes["has_infinity"] = fmt.has_infinity
        attributes["max"] = EncodedValue(fmt, build_constant(fmt.max_magnitude << fmt.padding))
        attributes["min_normal"] = EncodedValue(
            fmt, build_constant(fmt.subnormals << fmt.mantissa_bits + fmt.padding)
        )
    return attributes


_BODY_BUILTINS: Scope = {
    "format": lambda name: resolve_format(str(name)),
    "format_of": lambda value: (
        value.format if isinstance(value, EncodedValue) else values.require_format(value)
    ),
    "split": _split_word,
    "join": _join_items,
    "bit_length": lambda value: bit_length(require_integer(value)),
    "read_table": approximate_functions.read_table,
    "compute_function": approximate_functions.compute_function,
    "fold_function": approximate_functions.fold_function,
    "blend": lambda mask, ones, zeros: blend_bits(
        *(_require_unsigned(value) for value in (mask, ones, zeros))
    ),
}


def _require_unsigned(value: Value) -> Int:
    """Return the raw bits of `value`, whose range must be non-negative."""
    if to_raw_bits(value).lo < 0:
        raise Error(
            "expected an unsigned bit pattern, got an integer that can be negative",
            hint="Take a bit slice of it, such as `[31:0]`.",
        )
    return to_raw_bits(value)


@dataclass(slots=True)
class _ReturnValue:
    """The result of a block that has executed a `return` statement."""

    value: Value


class BodyEvaluator(Evaluator):
    """Executes instruction bodies symbolically. It merges the branches of a data-dependent `if`."""

    def __init__(self, names: Scope) -> None:
        super().__init__(_BODY_BUILTINS | {"approximate_function": self._approximate_function} | names)

    def _approximate_function(
        self,
        function: Value,
        definition: Value,
        operand: Value,
        /,
        *names: Value,
        relative_error: Value,
        absolute_error: Value = 0,
    ) -> Real:
        """Apply `definition`, which approximates `function`, to `operand` as a single operation.

        The strings `names` are passed to `definition` before the operand.
        """
        source = definition.args[0] if isinstance(definition, partial) else None
        if not isinstance(source, SpecFunction):
            raise Error(f"`definition` must be defined with `def`, got {values.describe_value(definition)}")
        key = str(function), values.require_real(relative_error), values.require_real(absolute_error)
        names = tuple(map(str, names))
        if (key, names) not in source.approximations:
            # The result is shared by all forms, so it must not depend on their choices or on intrinsics.
            evaluator = BodyEvaluator(
                {name: item for name, item in self.names.items() if isinstance(item, SpecFunction)}
            )
            evaluator.fragment = source.fragment
            call_definition = partial(evaluator._call_function, source, *names)
            source.approximations[key, names] = approximate_functions.create_approximation(
                call_definition, *key
            )
        return approximate_functions.apply_approximation(source.approximations[key, names], operand)

    def execute_body(self, fragment: SourceFragment, scope: Scope) -> None:
        """Execute the statements of `fragment`, and store their assignments in `scope`."""
        with self.enter_fragment(fragment):
            self._execute_block(fragment.statements, scope)

    def evaluate_condition(self, node: ast.expr, scope: Scope) -> Int | bool:
        # A mode register is usually constant, and then only the taken branch needs to be evaluated.
        condition = super().evaluate_condition(node, scope)
        return condition is ONE if condition is ZERO or condition is ONE else condition

    def on_Name(self, node: ast.Name, scope: Scope) -> Value:
        value = self.names[node.id] if node.id in self.names else super().on_Name(node, scope)
        return partial(self._call_function, value) if isinstance(value, SpecFunction) else value

    def on_Attribute(self, node: ast.Attribute, scope: Scope) -> Value:
        fmt = values.require_format(self.evaluate_node(node.value, scope))
        attributes = get_format_attributes(fmt)
        if node.attr not in attributes:
            hint = format_suggestion(node.attr, attributes)
            raise Error(f"format {fmt.name} has no attribute `{node.attr}`", hint=hint)
        return attributes[node.attr]

    def on_Dict(self, node: ast.Dict, scope: Scope) -> Value:
        keys = [
            self.evaluate_node(key, scope)
            if isinstance(key, ast.Constant)
            else self.reject_syntax(node, scope)
            for key in node.keys
        ]
        return dict(zip(keys, [self.evaluate_node(item, scope) for item in node.values], strict=True))

    def on_Subscript(self, node: ast.Subscript, scope: Scope) -> Value:
        """Evaluate `node`. Of a dictionary literal whose entries have no effects, evaluate only one entry."""
        if (entries := _find_effect_free_entries(node.value)) and isinstance(node.slice, ast.Name):
            return self.evaluate_node(self.evaluate_subscript(entries, node.slice, scope), scope)
        return super().on_Subscript(node, scope)

    def on_JoinedStr(self, node: ast.JoinedStr, scope: Scope) -> Value:
        parts = [self.evaluate_node(part, scope) for part in node.values]
        text = "".join(
            part if isinstance(part, str) else str(require_constant(part) % 2**64) for part in parts
        )
        check_width(len(text))
        return text

    def on_FormattedValue(self, node: ast.FormattedValue, scope: Scope) -> Value:
        if node.format_spec or node.conversion != -1:
            raise Error("unsupported format specifier or conversion: an f-string field takes no `:` or `!`")
        return self.evaluate_node(node.value, scope)

    def evaluate_subscript(self, container: Value, index_node: ast.expr, scope: Scope) -> Value:
        """Return `container[index_node]`: a dictionary entry, a list item, or bits of a number."""
        if isinstance(container, dict):
            key = self.evaluate_node(index_node, scope)
            key = key if isinstance(key, str | None) else require_constant(key)
            if key not in container:
                raise Error(f"the dictionary has no entry for key {key!r}")
            return container[key]
        if not isinstance(container, values.NUMERIC_TYPES):
            return super().evaluate_subscript(container, index_node, scope)
        if isinstance(index_node, ast.Slice):
            return extract_bits(to_raw_bits(container), *self._evaluate_bit_slice(index_node, scope))
        shifted = operators.apply_binary_operator(
            ast.RShift,
            to_raw_bits(container),
            self.evaluate_node(index_node, scope),
            self.record_domain_error,
        )
        return shifted & 1

    def _evaluate_bit_slice(self, node: ast.Slice, scope: Scope) -> tuple[int, int]:
        """Return the low bit and width of `node`, which is the inclusive `[high:low]` of ISA manuals."""
        if node.lower is None or node.upper is None or node.step:
            raise Error(f"expected a bit slice `[high:low]`, got `[{self.fragment.get_node_text(node)}]`")
        high_bit = require_constant(self.evaluate_node(node.lower, scope))
        low_bit = _require_width(self.evaluate_node(node.upper, scope))
        return low_bit, _require_width(high_bit - low_bit + 1)

    def _call_function(self, function: SpecFunction, /, *args: Value, **keywords: Value) -> Value:
        outer_fragment, self.fragment = self.fragment, function.fragment
        try:
            result = self._execute_block(
                function.definition.body, self._bind_arguments(function, args, keywords)
            )
        finally:
            self.fragment = outer_fragment
        return result and result.value

    def _bind_arguments(self, function: SpecFunction, args: tuple[Value, ...], keywords: Scope) -> Scope:
        """Return the scope in which a call with `args` and `keywords` executes the body of `function`."""
        names = function.parameter_names
        if len(args) == len(names) and not keywords:
            return dict(zip(names, args, strict=True))
        defaults = zip(reversed(names), reversed(function.definition.args.defaults), strict=False)
        scope = {name: self.evaluate_node(default, {}) for name, default in defaults}
        scope |= dict(zip(names, args, strict=False)) | keywords
        if len(args) > len(names) or set(scope) != set(names):
            raise Error(f"invalid arguments: `{function.definition.name}` takes ({', '.join(names)})")
        return scope

    def _execute_block(self, body: list[ast.stmt], scope: Scope) -> _ReturnValue | None:
        """Execute the statements in `body` up to the first `return`, and return its value."""
        result: _ReturnValue | None = None
        for index, statement in enumerate(body):
            if isinstance(statement, ast.If) and _contains_return(statement):
                result = self.evaluate_node(
                    statement, scope, partial(self.on_If, continuation=body[index + 1 :])
                )
                break
            if result := self.evaluate_node(statement, scope):
                break
        return result

    def on_If(
        self, node: ast.If, scope: Scope, continuation: list[ast.stmt] | None = None
    ) -> _ReturnValue | None:
        """Execute `node`. Each branch that does not return continues with the statements `continuation`."""
        condition, continuation = self.evaluate_condition(node.test, scope), continuation or []
        if isinstance(condition, bool):
            return self._execute_block([*(node.body if condition else node.orelse), *continuation], scope)
        else_scope = dict(scope)
        then_block, else_block = node.body + continuation, node.orelse + continuation
        then_result = self.evaluate_branch(condition, True, self._execute_block, then_block, scope)
        else_result = self.evaluate_branch(condition, False, self._execute_block, else_block, else_scope)
        if then_result and else_result:
            return _ReturnValue(values.select_value(condition, then_result.value, else_result.value))
        for name in scope | else_scope:
            scope[name] = values.select_value(condition, scope.get(name), else_scope.get(name))
        return None

    def on_For(self, node: ast.For, scope: Scope) -> None:
        if not isinstance(node.target, ast.Name) or node.orelse or _contains_return(node):
            raise Error("unsupported `for` loop: expected a single loop variable, and no `else` or `return`")
        for item in values.require_sequence(self.evaluate_node(node.iter, scope)):
            scope[node.target.id] = item
            self._execute_block(node.body, scope)

    def on_Return(self, node: ast.Return, scope: Scope) -> _ReturnValue:
        return _ReturnValue(node.value and self.evaluate_node(node.value, scope))

    def on_Expr(self, node: ast.Expr, scope: Scope) -> None:
        self.evaluate_node(node.value, scope)

    def on_Pass(self, node: ast.Pass, scope: Scope) -> None:
        """Ignore `node`. `pass` is the body of an instruction without effects, such as a wait."""

    def on_Assign(self, node: ast.Assign, scope: Scope) -> None:
        value = self.evaluate_node(node.value, scope)
        for target in node.targets:
            self._assign_target(target, value, scope)

    def on_AugAssign(self, node: ast.AugAssign, scope: Scope) -> None:
        old_value, operand = self.evaluate_node(node.target, scope), self.evaluate_node(node.value, scope)
        new_value = operators.apply_binary_operator(
            type(node.op), old_value, operand, self.record_domain_error
        )
        self._assign_target(node.target, new_value, scope)

    def _assign_target(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Tuple):
            if len(values.require_sequence(value)) != len(target.elts):
                raise Error(f"expected {len(target.elts)} values to unpack, got {len(value)}")
            for item_target, item in zip(target.elts, value, strict=True):
                self._assign_target(item_target, item, scope)
        elif isinstance(target, ast.Subscript):
            container = self.evaluate_node(target.value, scope)
            self._assign_target(
                target.value, self._replace_item(container, target.slice, value, scope), scope
            )
        else:
            raise Error(
                f"cannot assign to `{self.fragment.get_node_text(target)}`: "
                "expected a name, a tuple or a subscript",
                self.fragment.locate_node(target),
            )

    def _replace_item(self, container: Value, index_node: ast.expr, value: Value, scope: Scope) -> Value:
        """Return a copy of `container` in which `value` replaces the item or bit slice `index_node`."""
        if isinstance(index_node, ast.Slice):
            word = insert_bits(
                _require_unsigned(container), to_raw_bits(value), *self._evaluate_bit_slice(index_node, scope)
            )
            fits_format = isinstance(container, EncodedValue) and word.width <= container.format.width
            return EncodedValue(container.format, word) if fits_format else word
        items = list(values.require_sequence(container))
        index = require_constant(self.evaluate_node(index_node, scope))
        if index not in range(len(items)):
            raise Error(f"index {index} is outside 0..{len(items) - 1}")
        items[index] = value
        return items


@lru_cache(4096)
def _find_effect_free_entries(node: ast.expr) -> dict[object, ast.expr] | None:
    """Return the entries of `node` if it is a dictionary literal with string keys and effect-free values."""
    if not isinstance(node, ast.Dict):
        return None
    keys = [key.value for key in node.keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
    has_effects = any(isinstance(part, ast.Call | ast.BinOp | ast.Subscript) for part in ast.walk(node))
    return None if has_effects or len(keys) < len(node.keys) else dict(zip(keys, node.values, strict=True))


@lru_cache(4096)
def _contains_return(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If | ast.For):
        return any(_contains_return(child) for child in (*statement.body, *statement.orelse))
    return isinstance(statement, ast.Return)
