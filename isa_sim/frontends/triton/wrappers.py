"""Applies a kernel's `triton.autotune` and `triton.heuristics` wrappers to the arguments of a launch."""

import copy
from typing import Any, NamedTuple

from isa_sim.support.kernel_source import list_wrappers


class WrapperResult(NamedTuple):
    """What the wrappers of a kernel pass to its `@triton.jit` function."""

    function: Any
    keywords: dict[str, Any]  # the caller's, and those that the wrappers add
    configurations: list[Any]  # the `triton.Config` that each autotuner selects
    notes: list[str]


def apply_wrappers(kernel: Any, arguments: dict[str, Any], keywords: dict[str, Any]) -> WrapperResult:
    """Complete the launch of `kernel` with positional `arguments`, by name, and `keywords`.

    An autotuner selects the first configuration that agrees best with `keywords`, as nothing can be timed.
    A value in `keywords` replaces that of a configuration or a heuristic.
    """
    *wrappers, function = list_wrappers(kernel)
    result = WrapperResult(function, dict(keywords), [], [])
    for wrapper in wrappers:
        class_names = {cls.__name__ for cls in type(wrapper).__mro__}
        if "Autotuner" in class_names:
            configuration = _select_configuration(wrapper, arguments, result.keywords)
            values = {
                name: result.keywords.get(name, value) for name, value in configuration.all_kwargs().items()
            }
            result.keywords.update(values)
            result.configurations.append(configuration)
            other_count = len(wrapper.configs) - (values == configuration.all_kwargs())
            scope = f", and not for the other {other_count} of its configurations" * bool(other_count)
            result.notes.append(f"with the autotuner's {_format_values(values)}{scope}")
        elif "Heuristics" in class_names:
            names = [name for name in wrapper.values if name not in keywords]
            for name in names:
                result.keywords[name] = wrapper.values[name](arguments | result.keywords)
            if values := {name: result.keywords[name] for name in names}:
                result.notes.append(f"with the heuristics' {_format_values(values)}")
    return result


def _select_configuration(autotuner: Any, arguments: dict[str, Any], keywords: dict[str, Any]) -> Any:
    def count_conflicts(configuration: Any) -> int:
        return sum(keywords.get(name, value) != value for name, value in configuration.all_kwargs().items())

    configurations = autotuner.configs
    if len(configurations) > 1 and not all(item.kwargs.keys() <= keywords.keys() for item in configurations):
        autotuner = copy.copy(autotuner)
        autotuner.nargs = arguments | keywords
        configurations = autotuner.prune_configs(keywords)
    return min(configurations, key=count_conflicts)


def _format_values(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
