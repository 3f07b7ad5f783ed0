"""Random claims, and a brute-force evaluator for them that shares no code with isa_sim.

Claims have Python syntax, so Python evaluates them, on integers and fractions, for every input. The generator
avoids the cases that Python evaluates differently: NaN, infinity, -0 and undefined operations.
"""

import itertools
import math
from fractions import Fraction

# Each program maps `a` (x: u2[2], then s: s2) to `d` (y: u2[2]). The value is the equivalent Python function.
PROGRAMS = {
    "mov.b32 d, a;": lambda word: word,
    "add.u32 d, a, 5;": lambda word: word + 5,
    "shr.u32 t, a, 2; xor.b32 d, a, t;": lambda word: word ^ word >> 2,
    "mul.lo.u32 d, a, a;": lambda word: word * word,
    "and.b32 d, a, 6;": lambda word: word & 6,
}
HEADER = """//@ target sm_80
//@ in x: u2[2]
//@ in s: s2
//@ set a = x[0] | x[1] << 2 | bits(s) << 4
//@ out y: u2[2] = d
"""
U2_PAIRS = list(itertools.product(range(4), repeat=2))
INPUTS = [(x, s) for x in U2_PAIRS for s in range(-2, 2)]


def compute_outputs(code, x, s):
    word = PROGRAMS[code](x[0] | x[1] << 2 | (s & 3) << 4)
    return word & 3, word >> 2 & 3


class ClaimGenerator:
    """Generates random expressions from templates, and records the `let` definitions that they use."""

    def __init__(self, rng):
        self._rng, self._index_count = rng, 0
        self.lets = {}  # maps the signature of each `let` to its body
        self.used_templates = set()

    def _expand_template(self, templates, depth, indices):
        """Instantiate one of `templates`, with subexpressions below `depth` that can use `indices`.

        `{i}`, `{b}` and `{r}` become an integer, a condition and a real. `{I}` and `{B}` can also use the
        new index `{k}`.
        """
        template = self._rng.choice(templates)
        self.used_templates.add(template)
        self._index_count += 1
        index, text = f"k{self._index_count}", template
        generators = {"i": self.generate_integer, "b": self.generate_condition, "r": self.generate_real}
        for letter, generate in generators.items():
            for marker, visible_indices in ((letter, indices), (letter.upper(), [*indices, index])):
                while f"{{{marker}}}" in text:
                    text = text.replace(f"{{{marker}}}", generate(depth - 1, visible_indices), 1)
        return f"({text.replace('{k}', index)})"

    def generate_integer(self, depth, indices):
        if depth <= 0:
            index = self._rng.choice(["0", "1", *indices, *indices])
            leaves = [f"x[{index}]", f"y[{index}]", f"y[{index}]", "s", index, str(self._rng.randint(-3, 4))]
            return f"({self._rng.choice(leaves)})"
        if self._rng.random() < 0.2:
            name = f"f{self._index_count}_{len(self.lets)}"
            self._index_count += 1
            if self._rng.random() < 0.5:
                self.lets[name] = self.generate_integer(depth - 1, [])
                return name
            self.lets[f"{name}(n, m)"] = f"m - {self.generate_integer(depth - 1, ['(n & 1)'])}"
            return f"{name}({self.generate_integer(0, indices)}, {self.generate_integer(depth - 1, indices)})"
        return self._expand_template(INTEGER_TEMPLATES, depth, indices)

    def generate_real(self, depth, indices):
        return (
            self.generate_integer(0, indices)
            if depth <= 0
            else self._expand_template(REAL_TEMPLATES, depth, indices)
        )

    def generate_condition(self, depth, indices):
        return self._expand_template(COMPARISON_TEMPLATES + LOGIC_TEMPLATES * (depth > 1), depth, indices)


INTEGER_TEMPLATES = [
    *(f"{{i}} {operator} {{i}}" for operator in "+-*&|^"),
    *("-{i}", "+{i}", "~{i}", "abs({i})", "{i} ** 2", "{i} << ({i} & 3)", "{i} >> ({i} & 3)"),
    *("{i} // ({i} | 1)", "{i} % ({i} | 1)", "min({i}, {i})", "max({i}, {i}, {i})", "{i} if {b} else {i}"),
    *("[{i}, {i}, 3, {i}][{i} & 3]", "y[{i} & 1]", "sum({I} for {k} in range(2))", "len(y) + len([{i}])"),
    *("max([{I} for {k} in [1, 0]] + [{i}])", "min({I} for {k} in range(2) if {k} != 0)", "{b} + {b}"),
    *("u2({i}, wrap=True) + 0", "s3({r}, saturate=True) + 0", 'u3({r}, round="down", saturate=True) + 0'),
    *("frombits(s2, {i} & 3) + 0", "bits(s3({i}, wrap=True))"),
]
REAL_TEMPLATES = [
    "{r} / ({i} | 1)",
    "{r} + {r}",
    "{r} * {r}",
    "{r} - 0.5",
    "2 ** ({i} % 4 - 2)",
    "abs({r})",
    "max({r}, {r})",
]
COMPARISON_TEMPLATES = [
    *(f"{{i}} {operator} {{i}}" for operator in ("==", "!=", "<", "<=", ">", ">=")),
    *(
        "{r} < {r}",
        "{r} >= {r}",
        "{i} <= {i} < {i}",
        "{i} in [{i}, {i}]",
        "{i} not in range(1, 3)",
        "iszero({r})",
    ),
]
LOGIC_TEMPLATES = [
    *("{b} and {b}", "{b} or {b}", "{b} or {b} or {b}", "not {b}", "{b} if {b} else {b}", "{b} == {b}"),
    *("all({B} for {k} in range(2))", "any([{B} for {k} in range(1, -1, -1)])", "{i} & 1 or {b}"),
]
TEMPLATES = {*INTEGER_TEMPLATES, *REAL_TEMPLATES, *COMPARISON_TEMPLATES, *LOGIC_TEMPLATES}


def _build_rounding_function(low, high):
    def round_to_format(value, round="even", wrap=False, saturate=False):
        integer = math.floor(value) if round == "down" else Fraction(value).__round__()
        return (integer - low) % (high - low + 1) + low if wrap else min(max(integer, low), high)

    return round_to_format


_BUILTINS = {
    "Fraction": Fraction,
    "u2": _build_rounding_function(0, 3),
    "u3": _build_rounding_function(0, 7),
    "s3": _build_rounding_function(-4, 3),
    "s2": None,
    "frombits": lambda _, code: code - 4 * (code >> 1),
    "bits": lambda value: value & 7,
    "iszero": lambda value: value == 0,
}


def _translate_to_python(text):
    """Rewrite `text` so that Python evaluates `/`, `0.5` and negative powers exactly."""
    return (
        text.replace(" / ", " * Fraction(1) / ")
        .replace("0.5", "Fraction(1, 2)")
        .replace("(2 ** ", "(Fraction(2) ** ")
    )


def compile_claim(lets, text):
    """Compile `lets` and the claim `text` to a function of x, s and y that returns each element's value."""
    lines = ["def evaluate(x, s, y):"]
    for signature, body in lets.items():
        lines.append(
            f"    def {signature}: return {_translate_to_python(body)}"
            if "(" in signature
            else f"    {signature} = {_translate_to_python(body)}"
        )
    lines.append(f"    return [bool(value) for value in [{_translate_to_python(text)}]]")
    namespace = dict(_BUILTINS)
    exec("\n".join(lines), namespace)
    return namespace["evaluate"]
