"""Calls a reference function with NumPy arrays or with PyTorch tensors, whichever it takes."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Sequence

import numpy as np

from isa_sim.analysis.reference_arrays import to_input_array
from isa_sim.claims.ports import Port
from isa_sim.runtime.tensor_storage import to_tensor
from isa_sim.support.deadline import Undecided
from isa_sim.support.optional_imports import import_optional
from isa_sim.verifier.sampling import EncodingArray

ReferenceFunction = Callable[..., object]
_TENSOR_ANNOTATION = re.compile(r"(torch\.)?Tensor|<class 'torch\.Tensor'>")


def _declares_tensors(function: ReferenceFunction) -> bool:
    """Return whether `function` is a `torch.nn.Module`, or annotates a parameter as `torch.Tensor`."""
    if (torch := sys.modules.get("torch")) and isinstance(function, torch.nn.Module):
        return True
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError, NameError):  # a built-in function, or an annotation that is undefined
        return False
    return any(_TENSOR_ANNOTATION.fullmatch(str(parameter.annotation)) for parameter in parameters)


def _get_progress(error: Exception) -> list[int]:
    """Return the bytecode offset that each call reached before `error`, starting at the reference."""
    offsets: list[int] = []
    entry = error.__traceback__
    while entry:
        offsets, entry = [*offsets, entry.tb_lasti], entry.tb_next
    return offsets[2:]  # without the frames of `ReferenceCaller`


class ReferenceCaller:
    """Calls `function` with one argument for each of the input `ports`.

    The arguments are tensors if `function` declares them, or if it fails on arrays in its first call and
    PyTorch is imported. `takes_tensors` is None until that is known.
    """

    def __init__(self, function: ReferenceFunction, ports: Sequence[Port]) -> None:
        self._function, self._ports = function, ports
        self.takes_tensors: bool | None = _declares_tensors(function) or None
        if self.takes_tensors:
            import_optional("torch")

    def call_function(self, batch: EncodingArray) -> object:
        """Return the result of the function for `batch`, which has one column for each input element."""
        if self.takes_tensors is not None:
            return self._call_with(batch, self.takes_tensors)
        errors = []
        for takes_tensors in (False, True):
            try:
                result = self._call_with(batch, takes_tensors)
            except Exception as error:
                if isinstance(error, Undecided) or not sys.modules.get("torch"):
                    raise
                errors.append(error)
            else:
                self.takes_tensors = takes_tensors
                return result
        # The call that got further has the type that the function was written for.
        array_error, tensor_error = errors
        is_for_tensors = _get_progress(tensor_error) > _get_progress(array_error)
        raised, other = (tensor_error, array_error) if is_for_tensors else (array_error, tensor_error)
        summary = traceback.format_exception_only(other)[0].strip()
        raised.add_note(f"With {'arrays' if is_for_tensors else 'tensors'}, `reference` raised {summary}")
        raise raised

    def _call_with(self, batch: EncodingArray, takes_tensors: bool) -> object:
        split_indices = np.cumsum([port.element_count for port in self._ports])[:-1]
        arguments = list(map(to_input_array, self._ports, np.hsplit(batch, split_indices)))
        if takes_tensors:
            arguments = [
                to_tensor(np.ascontiguousarray(array), port.format)
                for port, array in zip(self._ports, arguments, strict=True)
            ]
        return self._function(*arguments)
