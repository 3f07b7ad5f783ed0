"""Mutation of programs, and verdict checks that use no slicing, solver or symbolic execution."""

import re

import numpy as np

import isa_sim
from isa_sim import dialects
from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.claims.obligations import SymbolicResult, build_claim_evaluator, evaluate_elements
from isa_sim.hardware.test_vectors import decode_input_indices, generate_edge_case_inputs
from isa_sim.ir.integers import conjoin
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.inputs import get_row_layout, substitute_row_reads

NUMBER_PATTERN = re.compile(r"(?<![\w.$%\[:])(0x[0-9a-fA-F]+|0f[0-9a-fA-F]{8}|\d+)(?![\w.])")
REGISTER_PATTERN = re.compile(r"%\[\w+\]|\$[am]\d+(?::\d+)?|[vs]\[\d+:\d+\]|(?<![.\w])[a-z]\w*")


def _mutate_constant(lines, index, rng, target):
    match = rng.choice(list(NUMBER_PATTERN.finditer(lines[index])))
    text = match[0]
    if text[:2] in ("0x", "0f"):
        digit_count = len(text) - 2
        mutated_text = f"{text[:2]}{int(text[2:], 16) ^ 1 << rng.randrange(4 * digit_count):0{digit_count}x}"
    else:
        mutated_text = str(abs(int(text) + rng.choice([-1, 1])))
    lines[index] = lines[index][: match.start()] + mutated_text + lines[index][match.end() :]


def _mutate_operand(lines, index, rng, target):
    match = rng.choice(list(REGISTER_PATTERN.finditer(lines[index]))[1:])
    registers = [register for line in lines for register in REGISTER_PATTERN.findall(line)[1:]]
    lines[index] = lines[index][: match.start()] + rng.choice(registers) + lines[index][match.end() :]


def _mutate_mnemonic(lines, index, rng, target):
    """Replace a mnemonic in `lines[index]` by one that differs in a modifier, a type or the operation."""
    _, catalog = dialects.resolve_target(target)
    mnemonic = rng.choice(re.findall(r"(?:^|[{;]|@\S+)\s*([a-z][\w.]*)", lines[index]))
    family_mnemonics = [
        text for form in catalog.find_matching_forms(mnemonic, target) for text, _ in form.entry.mnemonics
    ]
    tokens = set(re.split(r"[._]", mnemonic))
    similar_mnemonics = [text for text in family_mnemonics if len(tokens ^ set(re.split(r"[._]", text))) <= 2]
    lines[index] = lines[index].replace(mnemonic, rng.choice(similar_mnemonics), 1)


def _swap_lines(lines, index, rng, target):
    lines.insert(index, lines.pop(index + 1))


def _delete_line(lines, index, rng, target):
    del lines[index]


def generate_mutants(program, rng, attempt_count):
    """Yield the distinct mutants of `program` that assemble, out of `attempt_count` random mutations."""
    source_lines = program.text.splitlines()
    header_lines = [
        line
        for line in source_lines
        if line.startswith(("//@", ".reg")) and not line.startswith("//@ refute")
    ]
    code_lines = [
        text
        for line in source_lines
        if (text := line.partition("//")[0].strip()) and line not in header_lines
    ]
    generated_variants = [code_lines]
    for _ in range(attempt_count):
        lines = list(code_lines)
        mutate = rng.choice(
            [
                _mutate_constant,
                _mutate_constant,
                _mutate_operand,
                _mutate_mnemonic,
                _mutate_mnemonic,
                _swap_lines,
                _delete_line,
            ]
        )
        try:
            mutate(lines, rng.randrange(len(lines)), rng, program.target)
            if lines not in generated_variants:
                generated_variants.append(lines)
                yield isa_sim.assemble("\n".join([*header_lines, *lines]))
        except (IndexError, isa_sim.Error):  # no token to mutate, or the mutant does not assemble
            continue


def generate_test_inputs(bindings):
    """Return a row count and inputs for `bindings`: exhaustive up to 16 bits, and otherwise edge cases."""
    input_bits = sum(port.width for port in bindings.inputs)
    if input_bits <= 16 and not any(
        bindings.get_input_encoding(port, 0).variable.uniform for port in bindings.inputs
    ):
        row_count = max(64, 1 << input_bits)
        return row_count, decode_input_indices(bindings.inputs, np.arange(row_count))
    row_count = 8192 if input_bits < 4096 else 256
    arrays = generate_edge_case_inputs(bindings, row_count)
    for port, array in zip(bindings.inputs, arrays, strict=True):
        if (
            port.shape
        ):  # repeat one element in half of the rows, so that an assumption on all elements can hold
            elements = array.reshape(row_count, -1)
            elements[: row_count // 2] = elements[: row_count // 2, :1]
    return row_count, arrays


def evaluate_claim(bindings, row_count, inputs, outputs):
    """Return whether all `assume` and all `expect` clauses hold, for each row of `inputs` and `outputs`."""
    output_encodings = {
        port: [
            get_storage(port.format).to_encoding(get_row_layout(port).read_element(array_number, index))
            for index in range(port.element_count)
        ]
        for array_number, port in enumerate(bindings.outputs, len(inputs) + 1)
    }
    evaluator = build_claim_evaluator(bindings, SymbolicResult(output_encodings, []))
    conditions = [
        conjoin(
            element.condition
            for clause in bindings.clauses.get_by_kind(kind)
            for element in evaluate_elements(clause, evaluator)
        )
        for kind in ("assume", "expect")
    ]
    flags = np.empty((row_count, 2), np.uint8)
    row_function = RowFunction(
        [*map(get_row_layout, [*bindings.inputs, *bindings.outputs])],
        [(RowLayout(2, 1), substitute_row_reads(bindings, conditions))],
    )
    KernelRunner(row_function).run_rows(row_count, [*inputs, *outputs, flags], "interpreter")
    return flags.T.astype(bool)


def check_proved(program):
    """Assert that the claim of `program` holds with default and with complemented unspecified values.

    Return the number of test rows that meet the assumptions.
    """
    bindings, executor = program.bindings, program.executor.stepping_executor
    row_count, inputs = generate_test_inputs(bindings)
    for complement_unspecified in (False, True):
        lanes = executor.initialize_lanes(row_count, inputs, complement_unspecified)
        executor.run_to_end(lanes)  # raises an error on a fault
        meets_assumptions, meets_expectations = evaluate_claim(
            bindings, row_count, inputs, executor.read_outputs(lanes)
        )
        assert meets_expectations[meets_assumptions].all(), (
            f"false proof: row {np.argmax(meets_assumptions & ~meets_expectations)} fails:\n{program.text}"
        )
    return meets_assumptions.sum()


def check_refuted(program, counterexample):
    """Assert that the debugger reproduces the failed claim or the fault of `counterexample` in `program`."""
    trace = program.trace(counterexample=counterexample, steps=1)
    failing_kinds = {check.clause.split()[0] for check in trace.checks if check.holds is False}
    assert failing_kinds == {"expect"} if counterexample.element else trace.fault, program.text
