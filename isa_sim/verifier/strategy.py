"""Selection of the cheapest sound strategy for a satisfiability query: sampling, a sweep or a `Portfolio`."""

import math
from collections.abc import Mapping
from functools import cached_property

from isa_sim.backends import host_cpu
from isa_sim.backends.row_function import RowFunction
from isa_sim.ir.demanded_bits import compute_support, find_variables
from isa_sim.ir.integers import Int
from isa_sim.numbers.exact_evaluation import ExactEvaluator
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.verifier.numeric.applicability import is_numeric_bound, is_searchable
from isa_sim.verifier.options import SearchContext
from isa_sim.verifier.portfolio import Portfolio
from isa_sim.verifier.relaxation import iter_relaxations
from isa_sim.verifier.sampling import SAMPLE_COUNT, find_model_by_sampling
from isa_sim.verifier.sweep import Sweep
from isa_sim.verifier.workers import GpuExecutor, RangeExecutor

Assignment = dict[Int, int]

_IMMEDIATE_SWEEP_SECONDS = 0.05  # a sweep of at most this duration runs before any other strategy
SHORT_SWEEP_SECONDS = 0.5  # a sweep of at most this duration is preferred to the portfolio
_MIN_PORTFOLIO_SECONDS = 10.0  # before a longer sweep, which can take several times its estimate
_MIN_NARROWED_SECONDS = 2.5  # a longer sweep skips the binades that intervals exclude
_MAX_SWEEP_BITS = 48


def _run_sweep(sweep: Sweep, context: SearchContext, has_timeout: bool = True) -> Assignment | None:
    """Return the first model of `sweep`. If `has_timeout`, raise `Undecided` at the deadline of `context`."""

    def report_progress(completed_count: int) -> None:
        if context.options.progress:
            context.options.progress(completed_count, sweep.input_count)
        if has_timeout and context.deadline.is_expired:
            raise Undecided(f"timeout expired after {completed_count:,} of 2^{sweep.bit_count} inputs")

    model = sweep.find_first_model(_select_executor(sweep, context), report_progress)
    context.statistics.strategy_counts["sweep"] += 1
    if sweep.resume_index:
        context.statistics.notes.append(
            f"a sweep of 2^{sweep.bit_count} inputs resumed at index {sweep.resume_index:,}"
        )
    return model


def _select_executor(sweep: Sweep, context: SearchContext) -> RangeExecutor | int:
    """Return the cluster or GPU executor that `context` selects for `sweep`, or a local thread count."""
    options, notes = context.options, context.statistics.notes
    is_local = options.device == "cpu" and not options.scheduler
    if is_local or (options.method != "sweep" and sweep.estimate_seconds(1) <= SHORT_SWEEP_SECONDS):
        return options.threads or host_cpu.count_cores()
    if options.scheduler:
        from isa_sim.verifier.cluster import ClusterExecutor

        notes.append(f"2^{sweep.bit_count} inputs were submitted to the cluster at {options.scheduler}")
        return ClusterExecutor(options.scheduler, context.core_count, sweep.value, sweep.bit_count)
    from isa_sim.backends.llvm import cuda_driver, gpu_kernel

    notes.append(f"2^{sweep.bit_count} inputs were submitted to the {cuda_driver.get_device()}")
    return GpuExecutor(RowFunction(summand=sweep.value, floats=gpu_kernel.GPU_FLOATS), sweep.bit_count)


def run_full_sweep(condition: Int, masks: Mapping[Int, int], context: SearchContext) -> Assignment | None:
    """Sweep `condition` over `masks`, as `method="sweep"` requests.

    The default timeout applies only if the sweep has too many bits to finish.
    """
    sweep = Sweep(condition, masks)
    return _run_sweep(
        sweep, context, context.options.timeout is not None or sweep.bit_count > _MAX_SWEEP_BITS
    )


class SatQuery:
    """The query whether `condition` is satisfiable."""

    def __init__(self, condition: Int, context: SearchContext) -> None:
        self._condition, self._context = condition, context
        self.is_decided = False

    @cached_property
    def _sweep(self) -> Sweep:
        return Sweep(self._condition, compute_support([self._condition]))

    @cached_property
    def sweep_seconds(self) -> float:
        """The estimated duration of a sweep, which is infinite if no sweep may be used."""
        bit_count = sum(mask.bit_count() for mask in compute_support([self._condition]).values())
        if self._context.options.method == "solver" or bit_count > _MAX_SWEEP_BITS:
            return math.inf
        return self._sweep.estimate_seconds(self._context.core_count)

    def try_fast_strategies(self) -> Assignment | None:
        """Return a model from a very short sweep or from sampling. None is conclusive if `is_decided`."""
        if self._context.options.method == "solver":
            return None
        if self.sweep_seconds <= _IMMEDIATE_SWEEP_SECONDS:
            self.is_decided = True
            return _run_sweep(self._sweep, self._context, has_timeout=False)
        model = find_model_by_sampling(self._condition)
        self._context.statistics.sample_count += SAMPLE_COUNT
        self._context.statistics.strategy_counts["sampling"] += model is not None
        self.is_decided = model is not None
        return model

    def check_satisfiability(self) -> Assignment | None:
        """Return a model, or None if the condition is unsatisfiable.

        Raise `Undecided` on timeout, or if z3 returns `unknown` and no other strategy succeeds.
        """
        if self.sweep_seconds > SHORT_SWEEP_SECONDS and self._is_relaxation_unsatisfiable():
            return None
        remaining_seconds = self._context.deadline.remaining_seconds
        can_sweep = self.sweep_seconds < remaining_seconds / 2
        narrowed, replacements = self._narrow_query() if can_sweep else (self, {})
        if self.sweep_seconds > SHORT_SWEEP_SECONDS:
            sweep_seconds = max(narrowed.sweep_seconds, min(self.sweep_seconds, _MIN_NARROWED_SECONDS))
            min_seconds = min(_MIN_PORTFOLIO_SECONDS, 2 * sweep_seconds, remaining_seconds / 4)
            if is_numeric_bound(self._condition):  # intervals usually decide it much faster than a sweep
                min_seconds = min(6 * self.sweep_seconds, remaining_seconds / 3)
            deadline = Deadline(max(sweep_seconds / 2, min_seconds) if can_sweep else remaining_seconds)
            try:
                return Portfolio(self._condition, self._context, deadline).find_model()
            except Undecided:
                if not can_sweep:
                    raise
        if not can_sweep:
            raise Undecided
        if (model := _run_sweep(narrowed._sweep, self._context)) is None or not replacements:
            return model
        evaluate = ExactEvaluator(lambda node: model.get(node, 0))
        return {node: evaluate(replacements.get(node, node)).lo for node in find_variables([self._condition])}

    def _is_relaxation_unsatisfiable(self) -> bool:
        """Return whether a short sweep proves that a weaker condition is unsatisfiable."""
        if self._context.options.method != "auto":
            return False
        for relaxed in iter_relaxations(self._condition):
            query = SatQuery(relaxed, self._context)
            if query.sweep_seconds <= SHORT_SWEEP_SECONDS:
                return (
                    find_model_by_sampling(relaxed) is None
                    and _run_sweep(query._sweep, self._context) is None
                )
        return False

    def _narrow_query(self) -> tuple["SatQuery", dict[Int, Int]]:
        """Return an equisatisfiable query with a faster sweep, if any, and its value of each variable."""
        if self.sweep_seconds > _MIN_NARROWED_SECONDS and is_searchable(self._condition):
            from isa_sim.verifier.numeric.domain_narrowing import narrow_variables

            replacements = narrow_variables(self._condition)
            query = SatQuery(substitute_nodes([self._condition], replacements)[0], self._context)
            if query.sweep_seconds < self.sweep_seconds / 2:
                return query, replacements
        return self, {}
