"""The result of a verification, and its text, JSON and HTML representations."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import ROUND_DOWN, Context
from html import escape
from typing import Any, Literal

from isa_sim.claims.obligations import ClaimElement, StoreSite
from isa_sim.ir.integers import ONE, ZERO, Int, build_variable
from isa_sim.machine.launch import ThreadId
from isa_sim.numbers.formatting import FormattedValue, format_table
from isa_sim.support.errors import Location, escape_control_characters
from isa_sim.verifier.output_stores import OutputStore
from isa_sim.verifier.sparse_inputs import SparseInput

Verdict = Literal["proved", "refuted", "undecided"]
_MAX_LISTED_VALUES = 12
_MAX_UNFILTERED_ELEMENTS = 4
_MAX_PRINTED_COUNT = 1 << 128
_VERDICT_COLORS = {"proved": "#1a7f37", "refuted": "#cf222e", "undecided": "#9a6700"}


def format_input_assignment(name: str, bits: str | list[str]) -> str:
    """Format the assignment of `bits` to `name`.

    If `bits` has a value per lane, show the most common value and the exceptions, or every lane if there
    are many exceptions.
    """
    if isinstance(bits, str):
        return f"{name}={bits}"
    most_common = max(bits, key=bits.count)
    exceptions = [f"{value} in lane {lane}" for lane, value in enumerate(bits) if value != most_common]
    return (
        f"{name}={most_common} but {', '.join(exceptions)}"
        if len(exceptions) <= _MAX_LISTED_VALUES
        else f"{name}={'/'.join(bits)}"
    )


@dataclass(frozen=True)
class Counterexample:
    """An input for which a clause is false or the program faults, confirmed by the interpreter.

    Attributes:
        message: The description of the failure.
        location: The source location of the false clause or the faulting instruction.
        inputs: The packed bits of each input port in hexadecimal, as a list if they differ between lanes.
        open: The unspecified values that the failure depends on, in the same notation as `inputs`.
        lane: The failing lane, or None if the wave has a single lane.
        elements: The input elements that the failure depends on.
        results: The actual and the expected value of the failing comparison, where they exist.
        condition: The IR condition that is true when this failure occurs.
        values: The value of each IR variable in each lane.
        element: The failing element of the claim, or None for a fault.
        backward_slice: The instructions that the failing value depends on, as lines of text.
        debug_command: A shell command that opens this counterexample in the debugger.
        sparse_inputs: The elements of each input port that is too long to show as packed bits.
        thread: For a launch, the flat `block` and `thread` indices of the thread that faults, or that stores
            the first of `stores`.
        stores: For a launch, the store that produces each output element in the false clause.
        hints: The ways in which the clauses, rather than the program, may cause the failure.
    """

    message: str
    location: Location
    inputs: dict[str, str | list[str]]
    open: dict[str, str | list[str]]
    lane: int | None
    elements: list[FormattedValue]
    results: list[FormattedValue]
    condition: Int = field(repr=False, compare=False)
    values: dict[Int, list[int]] = field(repr=False)
    element: ClaimElement | None = field(default=None, repr=False, compare=False)
    backward_slice: Sequence[str] = field(default=(), repr=False, compare=False)
    debug_command: str | None = None
    sparse_inputs: dict[str, SparseInput] = field(default_factory=dict, repr=False, compare=False)
    thread: ThreadId | None = None
    stores: Sequence[OutputStore] = field(default=(), compare=False)
    hints: Sequence[str] = ()

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes without IR nodes, which belong to one process.

        Each condition has a known value for this input, which `__setstate__` restores.
        """
        element = self.element
        indices = {
            name: value
            for name, value in (element.indices if element else {}).items()
            if isinstance(value, int)
        }
        return vars(self) | {
            "condition": None,
            "values": [(node.variable, lane_values) for node, lane_values in self.values.items()],
            "element": element and (element.clause, element.node, indices),
            "backward_slice": list(self.backward_slice),
            "stores": [(name, site and site[1:]) for name, site in self.stores],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        element = state["element"]
        vars(self).update(
            state,
            condition=ONE,
            values={build_variable(variable): lane_values for variable, lane_values in state["values"]},
            element=element and ClaimElement._make([*element, ZERO, []]),
            stores=[OutputStore(name, site and StoreSite(ONE, *site)) for name, site in state["stores"]],
        )

    def to_json(self) -> dict[str, Any]:
        """Convert the counterexample to JSON data.

        Returns:
            The value of the key `counterexample` in the output of `--json`.
        """
        return {
            "message": self.message,
            "at": str(self.location),
            "inputs": self.inputs,
            "open": self.open,
            **({} if self.lane is None else {"lane": self.lane}),
            **(self.thread._asdict() if self.thread else {}),
            **({"stores": [store.to_json() for store in self.stores]} if self.stores else {}),
            **({"hints": list(self.hints)} if self.hints else {}),
            **({"command": self.debug_command} if self.debug_command else {}),
            **dict(zip(("actual", "expected"), map(asdict, self.results), strict=False)),
        }

    def attach_stores(self, stores: Sequence[OutputStore]) -> "Counterexample":
        """Copy the counterexample with the given stores.

        Args:
            stores: The new value of `stores`.

        Returns:
            The copy, whose `thread` is that of the first store.
        """
        return replace(
            self, stores=stores, thread=next((store.site.thread for store in stores if store.site), None)
        )

    def describe_inputs(self) -> list[str]:
        """Describe each input port by its packed bits, or by the elements that matter if it is long.

        Returns:
            One line for each port, or several if its elements differ between lanes.
        """
        return [
            line
            for name, bits in self.inputs.items()
            for line in (
                self.sparse_inputs[name].format_lines()
                if name in self.sparse_inputs
                else [format_input_assignment(name, bits)]
            )
        ]

    def list_overrides(self) -> list[str]:
        """List the unspecified values that differ from the defaults that `run` uses.

        Returns:
            Their names, which are keys of `open`.
        """
        changed_names = {
            node.variable.name
            for node, lane_values in self.values.items()
            if set(lane_values) != {node.variable.default}
        }
        return [name for name in self.open if name in changed_names]

    def _select_elements(self) -> list[FormattedValue]:
        """Return `elements`. If there are many, omit those that have the most common value of a long port."""
        if len(self.elements) <= _MAX_UNFILTERED_ELEMENTS:
            return self.elements
        exceptions = {
            sparse.port.format_label(index)
            for sparse in self.sparse_inputs.values()
            for index in sparse.list_exceptions()
        }
        return [
            element
            for element in self.elements
            if element.label in exceptions or element.label.partition("[")[0] not in self.sparse_inputs
        ]

    def format_input_lines(self) -> list[str]:
        """Format the inputs, the unspecified values and the compared values.

        Returns:
            The lines of text, without line terminators.
        """
        open_names = list(self.open) if len(self.open) <= _MAX_LISTED_VALUES else self.list_overrides()
        lines = [f"  input  {line}" for line in self.describe_inputs()]
        lines += [
            f"  open   {format_input_assignment(name, self.open[name])}"
            for name in open_names[:_MAX_LISTED_VALUES]
        ]
        return lines + format_table(self._select_elements()[:_MAX_LISTED_VALUES] + self.results)

    def __str__(self) -> str:
        lane = "" if self.lane is None else f" in lane {self.lane}"
        footer = ["  backward slice", *(f"    {line}" for line in self.backward_slice)] * bool(
            self.backward_slice
        )
        footer += [f"  hint: {hint}" for hint in self.hints]
        footer += [f"  step through it: {self.debug_command}"] * bool(self.debug_command)
        stores = [f"  {line}" for store in self.stores for line in store.format_lines()]
        return "\n".join(
            [f"{self.location}: {self.message}{lane}", *stores, *self.format_input_lines(), *footer]
        )


@dataclass(frozen=True)
class FailureCount:
    """The number of input encodings for which one element of a claim fails.

    Attributes:
        inputs: The names of the inputs whose encodings are counted.
        failing: The number of failing encodings.
        total: The number of encodings, or of samples, that satisfy the assumptions.
        kind: Whether `failing` is exact, a lower bound or the count within a random sample.
        encodings: All failing encodings in hexadecimal if there are few; otherwise empty.
    """

    inputs: list[str]
    failing: int
    total: int
    kind: Literal["exact", "at least", "sampled"]
    encodings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        names = ", ".join(self.inputs[:4]) + ", ..." * (len(self.inputs) > 4)
        if self.kind == "sampled":
            return (
                f"{self.failing:,} of {self.total:,} random encodings of {names} fail (a sample, not a count)"
            )
        encoding_list = f": {', '.join(self.encodings)}" * bool(self.encodings)
        is_large_power_of_two = self.total.bit_count() == 1 and self.total > 1 << 20
        total = f"2^{self.total.bit_length() - 1}" if is_large_power_of_two else f"{self.total:,}"
        count = f"{self.failing:,} of {total}"
        if self.failing > _MAX_PRINTED_COUNT:
            percentage = Context(prec=3, rounding=ROUND_DOWN).divide(100 * self.failing, self.total)
            count = f"{percentage}% of the"
        ratio = f"{'at least ' * (self.kind != 'exact')}{count}"
        return f"{ratio} encodings of {names} fail{'s' * (self.failing == 1)}{encoding_list}"


@dataclass(frozen=True)
class RepairedClaim:
    """A proved variant of a refuted claim.

    Attributes:
        change: The description of the difference from the refuted claim.
        clauses: The new clauses. An `assume` is added, and any other clause replaces the failing `expect`
            or the declaration of the same name.
    """

    change: str
    clauses: list[str]


@dataclass(frozen=True)
class Diagnosis:
    """The analysis of a refuted `expect` clause.

    Attributes:
        count: The number of failing input encodings, if it could be determined.
        shared: Descriptions of the properties that all failures share. Each is proved unless it says so.
        nearest: A similar claim that is proved, if the search found one.
        is_cut_short: Whether a timeout left the diagnosis incomplete.
    """

    count: FailureCount | None = None
    shared: list[str] = field(default_factory=list)
    nearest: RepairedClaim | None = None
    is_cut_short: bool = False

    def __str__(self) -> str:
        lines = [f"  {finding}" for finding in (self.count, *self.shared) if finding]
        if self.nearest:
            lines.append(f"  proved instead, {self.nearest.change}:")
            lines += [f"    //@ {clause}" for clause in self.nearest.clauses]
        if self.is_cut_short:
            lines.append("  incomplete: the diagnosis is limited to a tenth of --timeout; try --timeout 100")
        return "\n".join(["diagnosis", *lines] if lines else [])


@dataclass(frozen=True, repr=False)
class Report:
    """A verdict with its method, evidence and assumptions. A report is true if the verdict is `proved`.

    Attributes:
        program: The name of the program.
        verdict: `"proved"`, `"refuted"` or `"undecided"`.
        method: The strategies that decided the claim, joined by `+`.
        evidence: The weakest evidence grade among the instructions of the program.
        chip: The device on which the instructions were measured, if any.
        seconds: The duration of the verification.
        assumptions: The text of each `assume` clause.
        notes: The fixed values and the execution settings that the verdict depends on.
        reason: The explanation of a verdict that is neither a proof nor backed by a counterexample.
        counterexample: The input that refutes the claim, if any.
        defects: A counterexample for each confirmed `refute` clause.
        diagnosis: The analysis of a refuted `expect` clause, if any.
        unconstrained: For a proof, the output elements that no `expect` clause was shown to constrain.
    """

    program: str
    verdict: Verdict
    method: str
    evidence: str
    chip: str | None
    seconds: float
    assumptions: list[str]
    notes: list[str]
    reason: str | None = None
    counterexample: Counterexample | None = None
    defects: list[Counterexample] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    unconstrained: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        """The exit code of the command line for this verdict."""
        return {"proved": 0, "refuted": 1, "undecided": 3}[self.verdict]

    def to_json(self) -> dict[str, Any]:
        """Convert the report to JSON data.

        Returns:
            The object that `--json` prints. Attributes that are None are omitted.
        """
        keys = ("program", "verdict", "method", "evidence", "chip", "assumptions", "notes", "reason")
        data = {name: getattr(self, name) for name in keys if getattr(self, name) is not None}
        data |= {"seconds": round(self.seconds, 3), "defects": [defect.to_json() for defect in self.defects]}
        data |= {"unconstrained": self.unconstrained} if self.verdict == "proved" else {}
        data |= {"diagnosis": asdict(self.diagnosis)} if self.diagnosis else {}
        return data | ({"counterexample": self.counterexample.to_json()} if self.counterexample else {})

    def __str__(self) -> str:
        evidence = f"{self.evidence} on {self.chip}" if self.chip else self.evidence
        lines = [f"{self.program}: {self.verdict}", f"  method: {self.method}; evidence: {evidence}"]
        lines += [f"  assuming {text}" for text in self.assumptions] + [f"  {note}" for note in self.notes]
        lines += [f"known defect, {defect}" for defect in self.defects]
        lines += [
            str(part) for part in (self.reason, self.counterexample, self.diagnosis) if part and str(part)
        ]
        return escape_control_characters("\n".join(lines))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """Render the verdict as a badge above the plain-text report, so that both always agree."""
        color = _VERDICT_COLORS[self.verdict]
        details = str(self).removeprefix(f"{self.program}: {self.verdict}\n")
        badge_style = f"background:{color};color:#fff;border-radius:1em;padding:0 .7em"
        return (
            f'<div style="border-left:4px solid {color};padding-left:.8em">'
            f'<b style="{badge_style}">{self.verdict}</b> <code>{escape(self.program)}</code>'
            f'<pre style="white-space:pre-wrap">{escape(details)}</pre></div>'
        )

    def __bool__(self) -> bool:
        """Return whether the verdict is `proved`, so that `assert program.verify()` requires a proof."""
        return self.verdict == "proved"


def build_timeout_report(program_name: str, timeout_seconds: float) -> Report:
    """Return an `undecided` report for `program_name`, whose loading exceeded `timeout_seconds`."""
    reason = "timeout expired while loading the program"
    return Report(program_name, "undecided", "none", "none", None, timeout_seconds, [], [], reason)
