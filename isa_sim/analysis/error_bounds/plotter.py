"""The plotter of a `Bound`, which rebuilds its IR after it has been unpickled."""

from functools import cached_property
from typing import Any

from isa_sim.analysis.error_bounds.element_evaluator import ElementEvaluator
from isa_sim.analysis.error_bounds.objective import Objective
from isa_sim.analysis.error_bounds.plot_data import render_plot
from isa_sim.analysis.error_bounds.report import Bound
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.loader import LoadedProgram
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.verifier.counterexample_search import AssumptionIndex
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification


class Plotter:
    """Plots the element at `element_index` of the expression `fragment` of `program`."""

    def __init__(self, program: LoadedProgram, fragment: SourceFragment, element_index: int) -> None:
        self._program, self._fragment, self._element_index = program, fragment, element_index

    def __reduce__(self) -> tuple[Any, ...]:
        return Plotter, (self._program, self._fragment, self._element_index)

    @cached_property
    def graphs(self) -> tuple[Objective, ElementEvaluator]:
        """The objective, and the evaluator of the element. `bound` assigns those that it has built."""
        bindings = self._program.bindings
        verification = Verification(self._program.name, bindings, Options())
        verification.check_assumptions()
        objective = Objective(self._fragment, bindings, verification.execute_symbolically())
        element, assumptions = (
            objective.elements[self._element_index],
            AssumptionIndex(verification.assumptions),
        )
        return objective, ElementEvaluator.from_element(element, assumptions, bindings.code.wave_size)

    @use_default_float_mode
    def __call__(self, report: Bound, input_name: str | None) -> str:
        objective, evaluator = self.graphs
        return render_plot(objective, objective.elements[self._element_index], evaluator, report, input_name)
