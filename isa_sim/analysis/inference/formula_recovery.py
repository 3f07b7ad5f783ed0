"""Recovery of a claim expression from the IR of one output element.

The real operations of the IR have counterparts in the claim language, but the integer code between them
does not: it handles NaN and overflow, or converts in software. Each encoding that such code produces is
therefore matched, on samples, with a clamp and a rounding of a value that the code reads.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from isa_sim.analysis.clause_rewriting import format_number, format_product, parenthesize_operand
from isa_sim.analysis.inference.formula_fitting import FloatArray, compute_tolerance, iter_coefficients
from isa_sim.analysis.inference.sampled_expressions import SampleTable
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ZERO
from isa_sim.numbers.encoding import decode_number, to_real
from isa_sim.numbers.formats import F32, Format, IntegerFormat
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.reals import Real

_MODES = ("", *(f'round="{mode}"' for mode in ("zero", "away", "down", "up")))
_MAX_BASES, _MAX_INNER_NODES, _MAX_DEPTH, _MAX_TABLE_BITS = 5, 12, 6, 4
_MIN_AGREEMENT = 0.7  # of a value and its rounded result, among the samples that are not clamped


class Formula(NamedTuple):
    """An expression, and the fraction of the samples for which it is wrong."""

    error_rate: float
    text: str

    @property
    def cost(self) -> tuple[float, int]:
        return self.error_rate, len(self.text)


def format_constant(value: Fraction | float) -> str:
    """Format `value` exactly. A long f32 constant is written as a rounded decimal, such as `f32(0.1)`."""
    if isinstance(value, float) and math.isfinite(value) and (value or math.copysign(1, value) > 0):
        value = Fraction(value)
    text = format_number(value)
    with np.errstate(all="ignore"):
        is_long_f32 = len(text) > 12 and -(2**127) < value < 2**127 and float(np.float32(value)) == value
    return f"f32({np.float32(value)!s})" if is_long_f32 else text


def _format_sum(left: str, right: str) -> str:
    if left.startswith("-"):
        left, right = right, left
    return f"{left} - {right[1:]}" if right.startswith("-") else f"{left} + {right}"


class FormulaRecovery:
    """Finds expressions in the operands of `samples` for the nodes that depend on them."""

    def __init__(self, samples: SampleTable) -> None:
        self._samples, self._depth = samples, 0
        self._leaves = {
            to_real(decode_number(item.format, item.encoding)): name
            for name, item in samples.operands.items()
        }
        self._texts: dict[Real, str | None] = dict(self._leaves)

    def _format_real(self, node: Real) -> str | None:
        """Return an expression that equals `node` on all samples, or None if none is found."""
        if node not in self._texts:
            self._texts[node] = None
            if self._depth < _MAX_DEPTH:
                self._texts[node] = self._format_operation(node)
        return self._texts[node]

    def _format_operation(self, node: Real) -> str | None:
        if node.op == "literal":
            negative, magnitude, is_nan, is_infinite = node.literal
            if magnitude.denominator.bit_count() > 1:
                return None
            number = math.nan if is_nan else math.inf if is_infinite else magnitude or 0.0
            return format_constant(-number if negative else number)
        if node.op in ("decode", "integer", "real_select"):
            self._depth += 1
            formula = self.find_formula(node, node.format if node.op == "decode" else None)
            self._depth -= 1
            return formula.text if formula and not formula.error_rate else None
        arguments = sorted(
            (arg for arg in node.args if isinstance(arg, Real)), key=lambda arg: arg.is_constant
        )
        if node.op == "real_mul" and arguments[1].op == "literal" and not arguments[1].bounds.is_dyadic:
            divisor = arguments[1].literal
            value = (-1 if divisor.negative else 1) / divisor.magnitude
            dividend = self._format_real(arguments[0])
            return (
                dividend
                and f"{parenthesize_operand(dividend)} / {_parenthesize_constant(format_constant(value))}"
            )
        texts = [self._format_real(arg) for arg in (node.args if node.op == "real_div" else arguments)]
        operands = [_parenthesize_constant(text) for text in texts if text]
        if len(operands) < len(texts) or not operands:
            return None
        if node.op == "real_add":
            terms = (
                text if " + " not in str(text) and " - " not in str(text) else operand
                for text, operand in zip(texts, operands, strict=True)
            )
            return _format_sum(*map(str, terms))
        if node.op in ("real_mul", "real_div"):
            names = list(self._samples.operands)
            if node.op == "real_mul" and all(text in names for text in operands):
                operands.sort(key=names.index)
            return f" {'*/'[node.op == 'real_div']} ".join(operands)
        if node.op == "with_sign" and node.args[1] is ZERO:
            return f"abs({texts[0]})"
        return f"-{operands[0]}" if node.op == "negate" else None

    def find_formula(self, target: Real, fmt: Format | None) -> Formula | None:
        """Return the best expression for `target`, which is a value of `fmt`, or is exact if that is None."""
        best = None
        for bases in (
            self._iter_direct_bases(target),
            self._iter_inner_bases(target, fmt),
            self._iter_pairs(fmt),
        ):
            for base in self._select_bases(list(bases), target, fmt):
                formula = self._fit_base(base, target, fmt)
                if formula and (best is None or formula.cost < best.cost):
                    best = formula
                if best and not best.error_rate:
                    return best
        return self._build_table(target) or best

    def _iter_direct_bases(self, target: Real) -> Iterator[str]:
        """Yield each operand, and the affine functions of it that resemble `target`."""
        *columns, y = self._samples.compute_numbers([*self._leaves, target])
        for name, x in zip(self._leaves.values(), columns, strict=True):
            with np.errstate(all="ignore"):
                coefficients = list(iter_coefficients(self._samples.operands[name].format, x, y))
            for scale, offset in coefficients:
                if scale and math.isfinite(scale):
                    product = format_product(name, Fraction(scale))
                    yield _format_sum(product, format_constant(float(offset))) if offset else product

    def _iter_inner_bases(self, target: Real, fmt: Format | None) -> Iterator[str]:
        """Yield the values that the code of `target` rounds or decodes last.

        A rounding to another format than `fmt` is kept, because samples rarely expose a double rounding.
        """
        nodes: list[Node] = sort_topologically([target])[-2::-1]
        inner = [node for node in nodes if node.op in ("rounded", "rounded_integer", "decode", "with_sign")]
        for node in inner[:_MAX_INNER_NODES]:
            if text := self._format_real(node if isinstance(node, Real) else node.args[0]):
                data = node.data
                if isinstance(data, FloatRounding) and data.format != fmt and data.direction != "stochastic":
                    mode = f', round="{data.direction}"' * (data.direction != "even")
                    text = f"{data.format.name}({text}{mode})"
                yield text

    def _iter_pairs(self, fmt: Format | None) -> Iterator[str]:
        """Yield the basic operations on one or two operands, which software can compute in many steps."""
        yield from (f"abs({name})" for name in self._leaves.values())
        for (left, right), operator in itertools.product(
            itertools.permutations(self._leaves.values(), 2), "*/+-"
        ):
            text = f"{left} {operator} {right}"
            yield text if fmt in (None, F32) else f"{F32.name}({text})"

    def _select_bases(self, texts: Sequence[str], target: Real, fmt: Format | None) -> list[str]:
        """Return the shortest of `texts` that are close to `target` wherever it is not clamped."""
        parsed = {text: pair[0] for text in texts if (pair := self._samples.parse_expression(text))}
        y, *columns = self._samples.compute_numbers([target, *parsed.values()])
        low, high = _find_finite_range(y)
        is_inside = (low < y) & (y < high) & (y != 0)
        if len(np.unique(y[is_inside])) < 2:
            is_inside = np.isfinite(y) & (y != 0)
        with np.errstate(all="ignore"):
            tolerance = compute_tolerance(fmt, y)[0] if fmt else 0
            agreements = [(np.abs(x - y) <= tolerance)[is_inside].sum() for x in columns]
        threshold = max(1, _MIN_AGREEMENT * is_inside.sum(), 0.9 * max(agreements, default=0))
        close_texts = [text for text, count in zip(parsed, agreements, strict=True) if count >= threshold]
        return sorted(close_texts, key=len)[:_MAX_BASES]

    def _fit_base(self, base: str, target: Real, fmt: Format | None) -> Formula | None:
        """Return `base` with the clamp and the conversion to `fmt` that come closest to `target`."""
        parsed = self._samples.parse_expression(base)
        assert parsed
        x, y = self._samples.compute_numbers([parsed[0], target])
        clamps = _list_clamps(base, x, y)
        nan_results = [format_constant(float(value)) for value in np.unique(y[np.isnan(x)])]
        nan_keyword = f"nan={nan_results[0]}" if len(nan_results) == 1 and nan_results != ["nan"] else ""
        exact = (
            [f"{nan_keyword[4:]} if isnan({base}) else {text}" for text in clamps] if nan_keyword else clamps
        )
        best = self._select_best(exact[: 1 if nan_keyword and fmt else None], target)
        if fmt is None or (best and not best.error_rate and not nan_keyword):
            return best

        def format_call(text: str, *keywords: str, name: str = fmt.name) -> str:
            return f"{name}({', '.join([text, *filter(None, [*keywords, nan_keyword])])})"

        modes = {format_call(clamps[-1], mode, "saturate=True"): mode for mode in _MODES}
        if not (rounded := self._select_best(list(modes), target)):
            return best
        mode = modes[rounded.text]
        policies = ("", "saturate=True", "wrap=True" if isinstance(fmt, IntegerFormat) else "overflow=nan")
        texts = [format_call(text, mode, policy) for text in clamps for policy in policies]
        if isinstance(fmt, IntegerFormat):
            inner_calls = (format_call(base, mode, "saturate=True", name=name) for name in ("s32", "u32"))
            texts += [f"{fmt.name}({call}, wrap=True)" for call in inner_calls]
        return self._select_best(texts, target) or rounded

    def _select_best(self, texts: Sequence[str], target: Real) -> Formula | None:
        formulas = [
            Formula(rate, text) for text, rate in self._samples.compute_error_rates(texts, target).items()
        ]
        return min(formulas, key=lambda formula: formula.cost, default=None)

    def _build_table(self, target: Real) -> Formula | None:
        """Return a lookup table for `target`, if it depends only on one narrow unsigned operand."""
        variables = find_variables([target])
        for name, item in self._samples.operands.items():
            if variables == [item.encoding] and item.format.name in map(
                "u{}".format, range(1, _MAX_TABLE_BITS + 1)
            ):
                numbers = self._samples.compute_numbers([target])[0].tolist()
                entries = dict(zip(self._samples.get_encodings(name).tolist(), numbers, strict=True))
                texts = (format_constant(entries.get(index, 0.0)) for index in range(1 << item.format.width))
                return Formula(0, f"[{', '.join(texts)}][{name}]")
        return None


def _parenthesize_constant(text: str) -> str:
    """Like `parenthesize_operand`, but leave a number as it is."""
    return text if text.lstrip("-").replace(".", "", 1).isdigit() else parenthesize_operand(text)


def _find_finite_range(numbers: FloatArray) -> tuple[float, float]:
    finite = numbers[np.isfinite(numbers)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)


def _list_clamps(base: str, x: FloatArray, y: FloatArray) -> list[str]:
    """Return `base`, whose samples are `x`, and its clamps to the range of `y`, the complete one last."""
    (low, high), texts = _find_finite_range(y), [base]
    low_text, high_text = format_constant(low + 0.0), format_constant(high + 0.0)
    if (y[x < low] == low).all() and (x < low).any():
        texts += [f"0 if {base} < 0 else {base}"] * (low == 0) + [f"max({base}, {low_text})"]
    if (y[x > high] == high).all() and (x > high).any():
        texts += [f"min({text}, {high_text})" for text in texts]
    return texts
