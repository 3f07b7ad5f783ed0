"""Keeps a compiler's result with its `Source`, so that an unpickled program needs no file and no compiler."""

import copy
from collections.abc import Callable

from isa_sim.frontends.base import FrontendInput, FrontendResult


class _MemoizedCall:
    """Calls `function` at most once. Its pickle holds the result instead of the function."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function

    def __call__(self) -> object:
        if "_result" not in vars(self):
            self._result = self._function()
        return self._result

    def __getstate__(self) -> dict[str, object]:
        return {"_result": vars(self).get("_result")}


def compile_once(
    frontend_input: FrontendInput, compile_input: Callable[[FrontendInput], FrontendResult]
) -> FrontendResult:
    """Return the result of `compile_input`, which runs once for each source and list of clauses."""
    translations = frontend_input.source.translations
    key = tuple(map(str, frontend_input.clauses.all))
    if key not in translations:
        translations[key] = result = compile_input(frontend_input)
        # A callable field runs the compiler again, on demand.
        vars(result).update(
            {name: _MemoizedCall(item) for name, item in vars(result).items() if callable(item)}
        )
    cached_result: FrontendResult = translations[key]
    return copy.copy(cached_result)  # assembling modifies it
