"""`compare`: proves that two programs compute the same outputs, or finds an input on which they differ."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from isa_sim.analysis import diagnosis
from isa_sim.analysis.clause_rewriting import parse_clause, replace_clauses
from isa_sim.claims.clauses import Clause
from isa_sim.claims.obligations import StoreSite, SymbolicResult
from isa_sim.claims.ports import Port
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.demanded_bits import find_variables, is_uniform
from isa_sim.ir.integers import ZERO, Int, all_ones, build_variable, equal, logical_not, read_from_lane
from isa_sim.loader import LoadedProgram
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.evidence import EVIDENCE_GRADES
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.numbers.formats import Format, is_raw
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.support.errors import Error
from isa_sim.verifier.lane_expansion import involves_lanes
from isa_sim.verifier.options import Options
from isa_sim.verifier.report import Counterexample, Report, Verdict
from isa_sim.verifier.verification import Verification, format_binding_notes


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """The result of `compare`. The verdict `proved` means that the programs are equivalent.

    In a counterexample, the actual value is the output of A, and the expected value is the output of B.

    Attributes:
        instructions: The instruction counts of A and B.
    """

    instructions: tuple[int, int] = (0, 0)

    def to_json(self) -> dict[str, Any]:
        """Convert the result to JSON data.

        Returns:
            The keys of `Report.to_json`, plus `instructions`.
        """
        return super().to_json() | {"instructions": list(self.instructions)}


@use_default_float_mode
def compare(a: LoadedProgram, b: LoadedProgram, /, *, bits: bool = False, **options: Any) -> Comparison:
    """Check whether `a` and `b` compute equal outputs from the same input bits.

    Ports are paired by name, and otherwise by order. The `assume` clauses of both programs apply, and their
    claims are ignored.

    Args:
        a: Program A.
        b: Program B.
        bits: Whether to compare bit patterns, including NaN payloads. By default, outputs are compared as
            by `==` in a claim, for which all NaNs are equal.
        **options: The options of `Program.verify`, such as `method` and `timeout`.

    Returns:
        A `Comparison` whose verdict is `proved` if the programs are equivalent.

    Raises:
        Error: An option is invalid, a program has no output, the ports cannot be paired, or the combined
            assumptions are unsatisfiable.
    """
    parsed_options = Options.from_keywords(options)
    verification = _EquivalenceVerification(a, b, bits, parsed_options)
    with enforce_timeout(parsed_options.total_timeout_seconds):
        report = verification.verify_claim()
        if report and not bits:
            report = replace(report, notes=report.notes + verification.compare_encodings())
        report = diagnosis.attach_diagnosis(verification, report, repair_claim=False)
    return Comparison(**vars(report), instructions=(_count_instructions(a.code), _count_instructions(b.code)))


def _count_instructions(code: AssembledCode) -> int:
    return sum(len(step.operations) for step in code.steps)


def _repartition_bits(fields: Iterable[tuple[Int, int]], ports: Sequence[Port]) -> Iterator[list[Int]]:
    """Concatenate the (encoding, width) pairs in `fields`, and yield the elements of each of `ports`."""
    remaining_fields, buffer, buffer_width = iter(fields), ZERO, 0
    for port in ports:
        encodings, width = [], port.format.width
        for _ in range(port.element_count):
            while buffer_width < width:
                encoding, field_width = next(remaining_fields)
                buffer, buffer_width = (
                    concatenate_bits([(buffer, buffer_width), (encoding, field_width)]),
                    buffer_width + field_width,
                )
            encodings.append(buffer & all_ones(width))
            buffer, buffer_width = buffer >> width, buffer_width - width
        yield encodings


def _locate_bit(ports: Sequence[Port], bit_offset: int) -> tuple[Port, int]:
    """Return the port and the element index at `bit_offset` in the concatenation of `ports`."""
    for port in ports:
        if bit_offset < port.width:
            break
        bit_offset -= port.width
    return port, bit_offset // port.format.width


def _pair_ports(left: Sequence[Port], right: Sequence[Port], direction: str) -> list[Port]:
    """Reorder the ports `right` to match `left`: by name, and the remaining ones in declaration order.

    Raise an `Error` that names `direction` if the widths differ.
    """
    by_name = {port.name: port for port in right}
    unmatched = (port for port in right if port.name not in {other.name for other in left})
    has_same_count = len(left) == len(right)
    paired = [by_name.get(port.name) or next(unmatched) for port in left] if has_same_count else list(right)
    if sum(port.width for port in left) != sum(port.width for port in paired) or (
        has_same_count and any(port.width != other.width for port, other in zip(left, paired, strict=True))
    ):
        left_text, right_text = (
            ", ".join(f"`{port.name}` ({port.width} bits)" for port in ports) or "none"
            for ports in (left, paired)
        )
        raise Error(
            f"the {direction} port widths do not match: A has {left_text}, and B has {right_text}",
            hint="Ports are paired by name, or else by order. Use `set` for an input of only one program.",
        )
    return paired


def _find_value_format(port: Port, left: Sequence[Port], right: Sequence[Port]) -> Format | None:
    """Return the format in which B stores the values of A's output `port`, or None to compare bit patterns.

    `left` and `right` are the outputs of A and B. Values are compared if each element of `port` coincides
    with one element of B, and neither has a raw format.
    """
    if is_raw(port.format):
        return None
    start = sum(other.width for other in left[: left.index(port)])
    offsets = itertools.accumulate((other.width for other in right), initial=0)
    formats = {
        other.format
        if other.format.width == port.format.width
        and (start - offset) % port.format.width == 0
        and not is_raw(other.format)
        else None
        for other, offset in zip(right, offsets, strict=False)
        if offset < start + port.width and start < offset + other.width
    }
    if formats <= {None, port.format}:
        return port.format if formats == {port.format} else None
    if len(formats) > 1:
        raise Error(
            f"`{port.name}` spans outputs of B that differ in format, so its values cannot be paired",
            port.clause.body.location,
            f"Split `{port.name}` into one port per output of B, or compare bit patterns with --bits.",
        )
    return formats.pop()


class _EquivalenceVerification(Verification):
    """The verification of program `a`, extended by the outputs of `b` as `b_NAME` and an equality claim."""

    def __init__(self, a: LoadedProgram, b: LoadedProgram, compares_bits: bool, options: Options) -> None:
        for program in (a, b):
            if not program.bindings.outputs:
                hint = "Add a clause such as `//@ out y: f16[2] = r0`, or the flag `--out`."
                raise Error(f"{program.name} has no output port to compare", hint=hint)
        self._programs = a, b
        self._verifications = [Verification(program.name, program.bindings, options) for program in (a, b)]
        self._b_inputs = _pair_ports(a.bindings.inputs, b.bindings.inputs, "input")
        self._b_outputs = _pair_ports(a.bindings.outputs, b.bindings.outputs, "output")
        self._value_formats = {
            port: None if compares_bits else _find_value_format(port, a.bindings.outputs, self._b_outputs)
            for port in a.bindings.outputs
        }
        self._counterparts = {port: self._build_counterpart(port) for port in a.bindings.outputs}
        self._combined_result = SymbolicResult({}, [])
        bindings = copy.copy(a.bindings)
        claims = [self._build_equality_clause(port) for port in bindings.outputs]
        retained = [clause for clause in bindings.clauses.all if clause.kind not in ("expect", "refute")]
        bindings.clauses = replace_clauses(bindings.clauses, retained + claims)
        super().__init__(f"{a.name} == {b.name}", bindings, options)

    def _build_counterpart(self, port: Port) -> Port:
        """Return the port for B's bits of A's output `port`. It has B's format if values are compared."""
        name = f"b_{port.name}"
        while name in self._programs[0].bindings.build_evaluator().names:
            name += "_"
        return replace(port, name=name, format=self._value_formats[port] or port.format)

    def _build_equality_clause(self, port: Port) -> Clause:
        """Return an `expect` clause stating that each element of `port` equals its counterpart."""
        index_names = ["row", "column"] if len(port.shape) == 2 else ["index"] * len(port.shape)
        loops = "".join(
            f" for {name} in range({size})" for name, size in zip(index_names, port.shape, strict=True)
        )
        if len(port.shape) == 1 and "i" not in self._programs[0].bindings.build_evaluator().names:
            index_names, loops = ["i"], ""
        operands = [
            item.name + f"[{', '.join(index_names)}]" * bool(index_names)
            for item in (port, self._counterparts[port])
        ]
        operands = [operand if self._value_formats[port] else f"bits({operand})" for operand in operands]
        clause = parse_clause(f"expect {' == '.join(operands)}{loops}")
        clause.body.source.name = "compare"
        return clause

    def check_assumptions(self) -> None:
        """Check the assumptions of both programs, and combine their symbolic results.

        The programs are executed here because the wave size of the combination depends on their IR.
        """
        for verification in self._verifications:
            verification.context.deadline = self.context.deadline
            verification.check_assumptions()
        (a_result, b_result), (a, b) = (
            (verification.execute_symbolically() for verification in self._verifications),
            self._verifications,
        )
        self.context.statistics.notes += [*a_result.notes, *b_result.notes]
        input_fields = [
            (a.bindings.get_input_encoding(port, index), port.format.width)
            for port in a.bindings.inputs
            for index in range(port.element_count)
        ]
        shared_inputs = {
            b.bindings.get_input_encoding(port, index): encoding
            for port, encodings in zip(
                self._b_inputs, _repartition_bits(input_fields, self._b_inputs), strict=True
            )
            for index, encoding in enumerate(encodings)
        }
        roots = [_collect_roots(a_result, a.assumptions), _collect_roots(b_result, b.assumptions)]
        unspecified = [node for node in find_variables(roots[1]) if node not in shared_inputs]
        renamed = {
            node: build_variable(replace(node.variable, name=f"B: {node.variable.name}"))
            for node in unspecified
        }
        rewritten = dict(zip(roots[1], substitute_nodes(roots[1], shared_inputs | renamed), strict=True))

        self.assumptions = a.assumptions + [rewritten[condition] for condition in b.assumptions]
        pairs = zip(self._verifications, roots, strict=True)
        wave_sizes = {item.bindings.code.wave_size for item, nodes in pairs if involves_lanes(nodes)}
        if len(wave_sizes) > 1:
            raise Error(
                "lane-dependent programs must have the same wave size, "
                f"got {a.bindings.code.wave_size} for A and {b.bindings.code.wave_size} for B"
            )
        wave_size = max(wave_sizes, default=1)
        # An input that B declares uniform must have the same value in every lane of A.
        scalars = [value for node, value in shared_inputs.items() if node.variable.uniform and wave_size > 1]
        scalars = [value for value in scalars if not is_uniform(value)]
        self.assumptions += [equal(value, read_from_lane(value, ZERO, wave_size)) for value in scalars]
        self.bindings.code = replace(self.bindings.code, wave_size=wave_size)
        self.search = self.create_search(self.assumptions, self.context)
        self.search.tabulates_chains = a.search.tabulates_chains or b.search.tabulates_chains
        if not self.search.has_satisfiable_assumptions():
            raise Error(f"the `assume` clauses of {a.name} and {b.name} are jointly unsatisfiable")

        output_fields = [
            (rewritten[encoding], port.format.width)
            for port in self._b_outputs
            for encoding in b_result.outputs[port]
        ]
        counterparts = list(self._counterparts.values())
        faults = [
            fault._replace(
                condition=rewritten[fault.condition],
                details=tuple(rewritten[detail] for detail in fault.details),
            )
            for fault in b_result.faults
        ]
        outputs = a_result.outputs | dict(
            zip(counterparts, _repartition_bits(output_fields, counterparts), strict=True)
        )

        def find_stores(port: Port, index: int) -> list[StoreSite] | None:
            if port in a_result.outputs:
                return a_result.find_stores(port, index)
            preceding_width = sum(other.width for other in counterparts[: counterparts.index(port)])
            sites = b_result.find_stores(
                *_locate_bit(self._b_outputs, preceding_width + index * port.format.width)
            )
            return sites and [
                site._replace(condition=substitute_nodes([site.condition], shared_inputs | renamed)[0])
                for site in sites
            ]

        has_launch = a_result.has_launch or b_result.has_launch
        self._combined_result = SymbolicResult(outputs, a_result.faults + faults, find_stores, has_launch)

    def build_proof_report(self, result: SymbolicResult) -> Report:
        """Return `proved` without a coverage check: the generated claims cover every output of `result`."""
        return self.build_report("proved")

    def execute_symbolically(self) -> SymbolicResult:
        return self._combined_result

    def compare_encodings(self) -> list[str]:
        """Return notes on whether the outputs, whose values are proved equal, also have equal encodings."""
        if converted_names := [
            f"`{port.name}`" for port, other in self._counterparts.items() if port.format != other.format
        ]:
            raw_names = [f"`{port.name}`" for port, fmt in self._value_formats.items() if fmt is None]
            notes = [
                f"the outputs differ in format, so their values are compared: {', '.join(converted_names)}"
            ]
            return notes + [f"bits are compared: {', '.join(raw_names)}"] * bool(raw_names)
        outputs = self._combined_result.outputs
        port_pairs = (
            zip(outputs[port], outputs[other], strict=True) for port, other in self._counterparts.items()
        )
        try:
            replay = self.find_replay(
                [logical_not(equal(left, right)) for pairs in port_pairs for left, right in pairs]
            )
            location = self.bindings.outputs[0].clause.body.location
            if replay:
                replay.minimize_model()
            counterexample = None if replay is None else replay.build_counterexample("", location)
        except Undecided:
            return ["the values are equal; the timeout expired before NaN encodings were compared"]
        if counterexample is None:
            return ["the outputs are bit-identical"]
        inputs = ("; " if counterexample.sparse_inputs else " ").join(counterexample.describe_inputs())
        return [f"the values are equal, but their encodings differ for {inputs}; --bits compares encodings"]

    def build_report(
        self, verdict: Verdict, reason: str | None = None, counterexample: Counterexample | None = None
    ) -> Report:
        a, b = self._programs
        notes = []
        for label, program in zip("AB", self._programs, strict=True):
            count = _count_instructions(program.code)
            notes.append(
                f"{label} is {program.name}: {count:,} instruction{'s' * (count != 1)}, {program.target}"
            )
            notes += [f"  {note}" for note in format_binding_notes(program.bindings)]
        for left, right in ((a.bindings.inputs, self._b_inputs), (a.bindings.outputs, self._b_outputs)):
            left_text, right_text = (
                ", ".join(f"{port.name}: {port.format.name}" for port in ports) for ports in (left, right)
            )
            notes += [f"A's {left_text} pairs with B's {right_text}"] * (left_text != right_text)
        assumptions = [
            clause.body.text for program in (a, b) for clause in program.clauses.get_by_kind("assume")
        ]
        weakest_evidence = min(
            a.code.evidence, b.code.evidence, key=lambda evidence: EVIDENCE_GRADES.index(evidence.grade)
        )
        report = super().build_report(verdict, reason, counterexample)
        return replace(
            report,
            notes=notes + self.context.statistics.notes,
            assumptions=list(dict.fromkeys(assumptions)),
            evidence=weakest_evidence.grade,
            chip=weakest_evidence.device,
        )


def _collect_roots(result: SymbolicResult, assumptions: Sequence[Int]) -> list[Int]:
    """Return the output and fault nodes of `result`, followed by `assumptions`."""
    faults = [node for fault in result.faults for node in (fault.condition, *fault.details)]
    return [*(node for encodings in result.outputs.values() for node in encodings), *faults, *assumptions]
