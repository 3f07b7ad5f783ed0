"""Assertions for users' test suites. The message of a failed assertion is the report with its diagnosis."""

from os import PathLike
from pathlib import Path
from typing import Any

from isa_sim.analysis.equivalence import Comparison, compare
from isa_sim.analysis.reference_caller import ReferenceFunction
from isa_sim.analysis.reference_check import check
from isa_sim.analysis.reference_tolerance import UlpsArgument
from isa_sim.api import ProgramLike, pop_options, resolve_program
from isa_sim.support.errors import Error
from isa_sim.testing import spec_examples
from isa_sim.verifier.options import DEFAULT_TIMEOUT_SECONDS
from isa_sim.verifier.report import Report, Verdict

__all__ = ["assert_equivalent", "assert_examples", "assert_proved", "assert_refuted", "check"]


def assert_proved(
    program: ProgramLike,
    /,
    *,
    reference: ReferenceFunction | None = None,
    ulps: UlpsArgument = None,
    **keywords: Any,
) -> Report:
    """Assert that the claim of `program` is proved, or that `program` equals `reference` on every input.

    Args:
        program: A `Program`, source text, a path or the name of a bundled program.
        reference: A function that replaces the claim. See `check`.
        ulps: The tolerance for `reference`, in units in the last place. See `check`.
        **keywords: Options of `Program.verify`, and clauses unless `program` is a `Program`.

    Returns:
        The report.

    Raises:
        AssertionError: The verdict is not `proved`.
        Error: The program, a clause or an option is invalid.
    """
    __tracebackhide__ = True
    return _assert_verdict("proved", _verify_program(program, reference, ulps, keywords))


def assert_refuted(
    program: ProgramLike,
    /,
    *,
    reference: ReferenceFunction | None = None,
    ulps: UlpsArgument = None,
    **keywords: Any,
) -> Report:
    """Assert that the claim of `program`, or its equality with `reference`, has a counterexample.

    Args:
        program: A `Program`, source text, a path or the name of a bundled program.
        reference: A function that replaces the claim. See `check`.
        ulps: The tolerance for `reference`, in units in the last place. See `check`.
        **keywords: Options of `Program.verify`, and clauses unless `program` is a `Program`.

    Returns:
        The report, which contains the counterexample.

    Raises:
        AssertionError: The verdict is not `refuted`, or the report has no counterexample.
        Error: The program, a clause or an option is invalid.
    """
    __tracebackhide__ = True
    return _assert_verdict("refuted", _verify_program(program, reference, ulps, keywords))


def assert_equivalent(a: ProgramLike, b: ProgramLike, /, **options: Any) -> Comparison:
    """Assert that `compare` proves the programs `a` and `b` equivalent.

    Args:
        a: A `Program`, source text, a path or the name of a bundled program.
        b: The program to compare with, in any of the same forms.
        **options: Keyword arguments of `compare`.

    Returns:
        The comparison report.

    Raises:
        AssertionError: The verdict is not `proved`.
        Error: A program or an option is invalid, or the ports of the programs do not match.
    """
    __tracebackhide__ = True
    options.setdefault("timeout", DEFAULT_TIMEOUT_SECONDS)
    return _assert_verdict("proved", compare(resolve_program(a, {}), resolve_program(b, {}), **options))


def assert_examples(spec: str | PathLike[str], /) -> int:
    """Assert that each example in the spec file `spec` produces its `expect` values.

    Args:
        spec: The path of a YAML spec file.

    Returns:
        The number of examples.

    Raises:
        AssertionError: An example is not proved.
        Error: The spec file or an example is invalid.
    """
    __tracebackhide__ = True
    results = list(spec_examples.verify_examples(Path(spec)))
    for location, report in results:
        if not report:
            raise AssertionError(f"{location}: this example fails\n{location.format_excerpt()}\n{report}")
    return len(results)


def _verify_program(
    program_like: ProgramLike,
    reference: ReferenceFunction | None,
    ulps: UlpsArgument,
    keywords: dict[str, Any],
) -> Report:
    options = pop_options(keywords)
    program = resolve_program(program_like, keywords)
    if reference is not None:
        return check(program, reference, ulps=ulps, **options)
    if ulps is not None:
        raise Error("`ulps` requires `reference`", hint="In a claim, write `ulps(y, f16(v)) <= 1`.")
    # An explicit timeout allows the diagnosis a tenth of that time. An explicit sweep has no default timeout.
    return program.verify(
        **({} if options.get("method") == "sweep" else {"timeout": DEFAULT_TIMEOUT_SECONDS}) | options
    )


def _assert_verdict[R: Report](verdict: Verdict, report: R) -> R:
    __tracebackhide__ = True
    if report.verdict != verdict or (verdict == "refuted" and not report.counterexample):
        raise AssertionError(f"expected `{verdict}`, but\n{report}")
    return report
