"""Removal of the inputs that only the conservative analysis of bits attributes to an output element.

A software conversion that packs its results has no provable bound on the bits of each, so each packed
element seems to depend on its neighbors' inputs too.
"""

from collections.abc import Sequence

import numpy as np

from isa_sim.analysis.batch_evaluation import evaluate_columns
from isa_sim.ir.integers import Int
from isa_sim.numbers.variables import get_input_format
from isa_sim.verifier.sampling import generate_corner_cases
from isa_sim.verifier.sparse_inputs import get_element_order

_PERIOD = 16  # the elements after this many are assumed to repeat the first ones
_MAX_SUPPORT_SIZE = 10
_SAMPLE_COUNT = 128


def prune_supports(elements: Sequence[Int], supports: Sequence[dict[Int, int]]) -> list[dict[Int, int]]:
    """Return `supports`, which are those of `elements`, without the variables that affect no sample.

    The result is a conjecture, so a claim that relies on it must be verified.
    """
    leading = [sorted(support, key=get_element_order) for support in supports[:_PERIOD]]
    variables = list(dict.fromkeys(node for support in leading for node in support))
    if max(map(len, leading)) > _MAX_SUPPORT_SIZE or any(node.width > 64 for node in variables):
        return list(supports)
    rng, columns = np.random.default_rng(0), {}
    for index, node in enumerate(variables):  # the block of rows at `index` differs from the last in `node`
        baseline = generate_corner_cases(node.width, get_input_format(node), _SAMPLE_COUNT, rng)
        blocks = np.tile(baseline, (len(variables) + 1, 1))
        blocks[index] = rng.permutation(baseline)
        columns[node] = blocks.ravel()
    outputs = evaluate_columns(elements[: len(leading)], columns).reshape(-1, _SAMPLE_COUNT, len(leading))
    has_effect = dict(zip(variables, (outputs[:-1] != outputs[-1]).any(axis=1), strict=True))
    flags = [[has_effect[node][index] for node in support] for index, support in enumerate(leading)]
    pruned = []
    for index, support in enumerate(supports):
        nodes, node_flags = sorted(support, key=get_element_order), flags[index % _PERIOD]
        if len(nodes) == len(node_flags):
            nodes = [node for node, flag in zip(nodes, node_flags, strict=True) if flag]
        pruned.append({node: support[node] for node in nodes})
    return pruned
