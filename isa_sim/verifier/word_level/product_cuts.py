"""A cut point at a rounded product or quotient, with a lemma on its magnitude.

A quantizer often converts `x * (127 / amax)` without a clamp. That is correct only because the scaled value
is bounded, which intervals can prove. The solver can then prove the conversion without a multiplier.
"""

import bisect

from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ZERO, Int, build_constant, conjoin, logical_not
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.word_level.cut_points import build_premises
from isa_sim.verifier.word_level.template_prover import has_block_model, has_sampled_model
from isa_sim.verifier.word_level.words import WordTable

_BOUND_MANTISSA_BITS = 10


def split_at_product(goal: Int, words: WordTable, relations: AssumptionIndex) -> list[Int] | None:
    """Return two simpler goals whose unsatisfiability implies that of `goal`, or None if none are promising.

    The first is `goal` with a bounded variable for its last product. The second violates that bound.
    """
    products = [
        words.rounded_results[node]
        for node in sort_topologically([goal])
        if node in words.rounded_results and node.args[0].op != "real_add"
    ]
    if not products:
        return None
    word = products[-1]
    fmt = words.rounded_words[word].rounding.format
    variable, substitutions = words.cut_rounded_word(word)
    (cut_goal,) = substitute_nodes([goal], substitutions)
    # A bound helps only if the goal has a model with a finite product, but none with a small one.
    one = fmt.bias << fmt.mantissa_bits
    if has_sampled_model(cut_goal & _is_bounded(fmt, variable, one)) or not has_sampled_model(
        cut_goal & _is_bounded(fmt, variable, fmt.max_magnitude)
    ):
        return None
    premise = conjoin([*relations.find_local_assumptions(word), *build_premises([word], words)])
    bounds = range(one, fmt.max_magnitude, 1 << max(0, fmt.mantissa_bits - _BOUND_MANTISSA_BITS))
    # The bound is one step above the greatest sampled magnitude, which may be below the true maximum.
    index = 1 + bisect.bisect(
        bounds,
        False,
        key=lambda bound: not has_block_model(premise & logical_not(_is_bounded(fmt, word, bound))),
    )
    if index >= len(bounds) or has_sampled_model(cut_goal & _is_bounded(fmt, variable, bounds[index])):
        return None
    return [
        cut_goal & _is_bounded(fmt, variable, bounds[index]),
        premise & logical_not(_is_bounded(fmt, word, bounds[index])),
    ]


def _is_bounded(fmt: FloatFormat, encoding: Int, max_magnitude: int) -> Int:
    """Return whether `encoding` is a number whose magnitude field is at most `max_magnitude`."""
    value, bound = reals.decode_float(fmt, encoding), reals.decode_float(fmt, build_constant(max_magnitude))
    return real_to_int.is_less_or_equal(reals.replace_sign(value, ZERO), bound)
