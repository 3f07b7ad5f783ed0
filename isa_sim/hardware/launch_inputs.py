"""Generates varied inputs that satisfy a program's assumptions."""

from collections.abc import Iterator, Sequence

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import EncodingArray, TableEvaluator
from isa_sim.backends.kernel_runner import Array
from isa_sim.claims.obligations import evaluate_elements
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import ONE, Int, all_ones, conjoin
from isa_sim.runtime.array_storage import get_storage
from isa_sim.support.deadline import Undecided
from isa_sim.support.errors import Error
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.counterexample_search import CounterexampleSearch
from isa_sim.verifier.options import Options, SearchContext
from isa_sim.verifier.sample_domains import find_constraints
from isa_sim.verifier.sample_tables import SampleGenerator

_MAX_SAMPLED_ELEMENTS = 2048  # of a port; its other elements are drawn from these
_MIN_CANDIDATE_ROWS = 32


def generate_launch_inputs(bindings: PortBindings, row_count: int) -> list[Array]:
    """Return `row_count` rows for each input port of `bindings` that satisfy its `assume` clauses.

    Half of the rows have independent edge cases. In the others, the elements of a port have similar values.
    """
    rng = np.random.default_rng(0)
    assumptions = [
        element.condition
        for clause in bindings.clauses.get_by_kind("assume")
        for element in evaluate_elements(clause, bindings.build_evaluator())
        if element.condition is not ONE
    ]
    index = AssumptionIndex(assumptions)
    constrained = dict.fromkeys(node for variables in index.variables.values() for node in variables)
    constrained_ports = {node.variable.name.partition("[")[0] for node in constrained}
    port_variables = {
        port: [
            bindings.get_input_encoding(port, element_index)
            for element_index in range(
                port.element_count
                if port.name in constrained_ports
                else min(port.element_count, _MAX_SAMPLED_ELEMENTS)
            )
        ]
        for port in bindings.inputs
    }
    columns, column_count = {}, 0
    for node in dict.fromkeys([*constrained, *(node for nodes in port_variables.values() for node in nodes)]):
        columns[node] = range(column_count, column_count + (node.width + 63) // 64)
        column_count = columns[node].stop
    generator = SampleGenerator(columns, find_constraints(conjoin(assumptions)), rng)
    table = rng.permutation(generator.generate_table(max(row_count, _MIN_CANDIDATE_ROWS)))
    if assumptions:
        _repair_rows(bindings, index, columns, table, rng)
    return [
        _build_port_array(
            port, table[:row_count, [column for node in nodes for column in columns[node]]], rng
        )
        for port, nodes in port_variables.items()
    ]


def _iter_independent_groups(index: AssumptionIndex) -> Iterator[list[Int]]:
    """Yield the groups of assumptions in `index` that share no variable with each other."""
    visited: set[Int] = set()
    for assumption in index.variables:
        if assumption not in visited:
            group = index.find_connected_assumptions(assumption) or [assumption]
            visited.update(group)
            yield group


def _repair_rows(
    bindings: PortBindings,
    index: AssumptionIndex,
    columns: dict[Int, range],
    table: EncodingArray,
    rng: np.random.Generator,
) -> None:
    """Where a row of `table` violates a group of assumptions, copy that group's variables from a valid row.

    If no row is valid, the solver supplies the values.
    """
    groups = list(_iter_independent_groups(index))
    evaluator = TableEvaluator([conjoin(group) for group in groups])
    is_valid = evaluator(table[:, [column for node in evaluator.columns for column in columns[node]]]) != 0
    for group_index in np.flatnonzero(~is_valid.all(axis=0)):
        group = groups[group_index]
        variables = list(dict.fromkeys(node for assumption in group for node in index.variables[assumption]))
        group_columns = [column for node in variables for column in columns[node]]
        valid_rows, invalid_rows = map(np.flatnonzero, (is_valid[:, group_index], ~is_valid[:, group_index]))
        table[np.ix_(invalid_rows, group_columns)] = (
            table[np.ix_(rng.choice(valid_rows, len(invalid_rows)), group_columns)]
            if len(valid_rows)
            else _solve_assumptions(bindings, group, variables)
        )


def _solve_assumptions(
    bindings: PortBindings, assumptions: Sequence[Int], variables: Sequence[Int]
) -> EncodingArray:
    """Return the table columns of `variables` for one model of `assumptions`."""
    location = bindings.clauses.get_by_kind("assume")[-1].body.location
    search = CounterexampleSearch([], 1, (), SearchContext(Options()))
    try:
        model = search.find_model([conjoin(assumptions)])
    except Undecided:
        raise Error(
            "the search for an input that satisfies the `assume` clauses timed out", location
        ) from None
    if model is None:
        raise Error("the `assume` clauses are unsatisfiable, so there is no input to run", location)
    limbs = [
        model.get(node, [0])[0] >> low_bit & all_ones(64)
        for node in variables
        for low_bit in range(0, node.width, 64)
    ]
    return np.array(limbs, np.uint64)


def _build_port_array(port: Port, table: EncodingArray, rng: np.random.Generator) -> Array:
    """Return the array of `port` whose first elements have the encodings in `table`."""
    row_count, limb_count = len(table), (port.format.width + 63) // 64
    data = (
        np.ascontiguousarray(table)
        .view(np.uint8)
        .reshape(row_count, table.shape[1] // limb_count, 8 * limb_count)
    )
    storage = get_storage(port.format)
    data = data[:, :, : storage.element_bytes]
    if missing_count := port.element_count - data.shape[1]:
        data = np.concatenate([data, data[:, rng.integers(0, data.shape[1], missing_count)]], axis=1)
    raw_bytes = np.ascontiguousarray(data).reshape(-1)
    stored_bits = (
        storage.to_stored_bits(raw_bytes.view(f"u{storage.element_bytes}"))
        if storage.dtype_name
        else raw_bytes
    )
    return stored_bits.view(storage.dtype).reshape(row_count, *port.shape)
