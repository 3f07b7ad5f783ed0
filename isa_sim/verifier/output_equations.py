"""Recognition of clauses such as `y[i] == f(x[i])`, which constrain their outputs whatever `f` is."""

import ast
from collections.abc import Mapping

from isa_sim.claims.clauses import Clause
from isa_sim.claims.evaluator import ClaimEvaluator
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import Int
from isa_sim.language.values import EncodedValue
from isa_sim.numbers.formats import TableFormat


def find_equated_outputs(
    clause: Clause, evaluator: ClaimEvaluator, elements: Mapping[Int, tuple[Port, int]]
) -> set[Int]:
    """Return the outputs that `clause` equates with an expression that does not read their port.

    Some value of such an output falsifies `clause`. In `evaluator`, outputs are keys of `elements`.
    The result is empty unless every element of `clause` is such an equation.
    """
    body = clause.body
    root = body.expression.elt if isinstance(body.expression, ast.GeneratorExp) else body.expression
    if not isinstance(root, ast.Compare) or [type(op) for op in root.ops] != [ast.Eq]:
        return set()
    for output, other in ((root.left, root.comparators[0]), (root.comparators[0], root.left)):
        if not isinstance(output, ast.Subscript | ast.Name):
            continue
        other_names = {
            node.id for node in evaluator.find_reachable_nodes(body, other) if isinstance(node, ast.Name)
        }
        variables = set()
        for _, scope in evaluator.iter_elements(body):
            if any(type(index) is not int for index in scope.values()):  # it could be an output
                return set()
            value = evaluator.evaluate_fragment(body, scope, output)
            if not isinstance(value, EncodedValue) or value.encoding not in elements:
                break
            port, _index = elements[value.encoding]
            # All entries of a table can be equal.
            if (
                port.name in other_names
                or value.format != port.format
                or isinstance(port.format, TableFormat)
            ):
                break
            variables.add(value.encoding)
        else:
            return variables
    return set()
