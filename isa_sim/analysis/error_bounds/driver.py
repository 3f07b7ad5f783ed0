"""`bound`: checks a program and an expression, maximizes the expression, and builds the report."""

from dataclasses import replace

from isa_sim.analysis.error_bounds.maximization import Maximization
from isa_sim.analysis.error_bounds.objective import AttainedValue, Objective
from isa_sim.analysis.error_bounds.plotter import Plotter
from isa_sim.analysis.error_bounds.report import Bound
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.loader import LoadedProgram
from isa_sim.support.deadline import Undecided, enforce_timeout, get_remaining_seconds, guarantee_time
from isa_sim.support.errors import Error
from isa_sim.support.source import Source
from isa_sim.verifier.options import Options
from isa_sim.verifier.replay import Replay
from isa_sim.verifier.report import Counterexample
from isa_sim.verifier.undecided import UndecidedConditions, explain_resistance
from isa_sim.verifier.verification import Verification

_REPLAY_MARGIN_SECONDS = 1.0


def find_bound(program: LoadedProgram, expression: str, options: Options) -> Bound:
    """Return the bounds on the greatest value of `expression` in `program`, within the enforced timeout."""
    if not isinstance(expression, str):
        raise Error(f"`maximize` must be an expression as a string, got {type(expression).__name__}")
    expression = expression.strip()
    fragment = SourceFragment(expression, Source("--maximize", expression))
    _ = fragment.expression  # report a syntax error before any search
    verification = Verification(program.name, program.bindings, options)
    try:
        report = _maximize_expression(program, verification, fragment)
    except Undecided as reason:
        report = Bound(**vars(verification.build_report("undecided", str(reason))))
    return replace(report, expression=expression)


def _maximize_expression(
    program: LoadedProgram, verification: Verification, fragment: SourceFragment
) -> Bound:
    verification.check_assumptions()
    result = verification.execute_symbolically()
    objective = Objective(fragment, verification.bindings, result)
    if fault := verification.find_fault(result):
        return Bound(**vars(verification.build_report("refuted", counterexample=fault)))
    verification.reject_domain_errors(objective.domain_errors)

    maximization = Maximization(objective, verification.search, verification.assumptions)
    maximization.find_lower_bound()
    # The replay of the worst input compiles the same graph as the work so far, so it needs similar time.
    replay_seconds = verification.context.deadline.elapsed_seconds
    reason = None
    try:
        with enforce_timeout(max(get_remaining_seconds() - replay_seconds, get_remaining_seconds() / 2)):
            maximization.find_maximum()
    except Undecided as error:
        reason = None if maximization.is_finished else maximization.exact_query_error or error

    best = maximization.best
    assert best is not None
    with guarantee_time(replay_seconds + _REPLAY_MARGIN_SECONDS):  # z3 can overrun its own timeout
        worst_input = _replay_input(verification, objective, best)
        explanation = None if reason is None else _explain_undecided(verification, reason)
    if best.is_nan:
        hint = ["NaN has no order. Exclude this input with `assume`, or test `isnan` in the expression:"]
        message = f"the maximized expression is NaN{_format_indices(best)}"
        raise Error(message, fragment.location, "\n".join(hint + worst_input.format_input_lines()))
    element_index = next(index for index, item in enumerate(objective.elements) if item is best.element)
    plotter = Plotter(program, fragment, element_index)
    plotter.graphs = objective, maximization.get_evaluator(best.element)
    return Bound(
        **vars(verification.build_report("proved" if maximization.is_finished else "undecided", explanation)),
        exact_lower=maximization.lower,
        exact_upper=maximization.upper,
        worst_input=worst_input,
        plotter=plotter,
    )


def _explain_undecided(verification: Verification, reason: Undecided) -> str:
    """Return `reason`, the operation that resisted, and what to try."""
    lines = [str(reason)]
    if isinstance(reason, UndecidedConditions):  # its other lines are hints about claims
        lines += explain_resistance(reason, verification.bindings.code.steps, verification.step_results)[:1]
    return "\n  ".join([*lines, "try: a longer `--timeout`, or an `assume` that narrows the inputs"])


def _replay_input(verification: Verification, objective: Objective, best: AttainedValue) -> Counterexample:
    """Confirm with the interpreter that the model of `best` is allowed and attains its value."""
    condition = best.element.build_equal(best.value)
    replay = Replay(verification.bindings, verification.assumptions, [condition], best.model)
    replay.minimize_model()
    return replay.build_counterexample(f"worst input{_format_indices(best)}", objective.fragment.location)


def _format_indices(attained: AttainedValue) -> str:
    indices = attained.element.indices
    text = ", ".join(f"{name} = {value}" for name, value in indices.items() if isinstance(value, int))
    return f" at {text}" if text else ""
