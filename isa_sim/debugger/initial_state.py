"""The initial state of a run: one wave of inputs, overrides of unspecified values, and the selected lane."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.debugger import default_inputs
from isa_sim.debugger.launch_index import parse_launch_index
from isa_sim.ir.integers import Int
from isa_sim.numbers.formatting import format_hex
from isa_sim.runtime.array_storage import get_storage, to_array
from isa_sim.runtime.input_parser import parse_inputs
from isa_sim.runtime.inputs import is_single_buffer, read_input, validate_inputs
from isa_sim.support.errors import Error
from isa_sim.verifier.report import Counterexample
from isa_sim.verifier.sparse_inputs import pack_encodings

_ELEMENT_LABEL = re.compile(r"(\w+)\s*(?:\[\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*)?\])?")


def parse_element_label(ports: Sequence[Port], label: str) -> tuple[Port, int | None] | None:
    """Resolve a `label` such as `x`, `x[3]` or `x[1, 2]` to one of `ports` and a flat element index.

    The index is None if `label` names a whole array. The result is None if `label` names no port.
    """
    match = _ELEMENT_LABEL.fullmatch(label.strip())
    port = next((port for port in ports if match and port.name == match[1]), None)
    if not match or not port:
        return None
    indices = [int(text) for text in match.groups()[1:] if text]
    if not indices:
        return port, None if port.shape else 0
    if len(indices) != len(port.shape) or any(
        index >= size for index, size in zip(indices, port.shape, strict=True)
    ):
        last_label = port.format_label(port.element_count - 1)
        raise Error(f"invalid index in `{label.strip()}`: the last element is `{last_label}`")
    return port, int(np.ravel_multi_index(indices, port.shape))


def format_assignment(name: str, bits: str | Sequence[str]) -> str:
    """Format `name` and `bits` as a `NAME=BITS` argument, with `/` between the values of different lanes."""
    return f"{name}={bits if isinstance(bits, str) else '/'.join(bits)}"


def format_override_assignments(counterexample: Counterexample) -> list[str]:
    """Return `NAME=BITS` for each unspecified value of `counterexample` that differs from its default."""
    return [format_assignment(name, counterexample.open[name]) for name in counterexample.list_overrides()]


@dataclass(frozen=True)
class InitialState:
    """The values that determine a run of one wave, and the lane to display."""

    bindings: PortBindings
    inputs: dict[Port, Array]  # one row per lane
    overrides: dict[str, list[int]] = field(default_factory=dict)  # one value per lane, by variable name
    lane: int = 0
    # The flat indices to display in a launch. If None, they are those of the fault, or else 0.
    block: int | None = None
    thread: int | None = None

    @classmethod
    def from_text(
        cls, bindings: PortBindings, inputs: Sequence[str], overrides: Sequence[str] = (), lane: int = 0
    ) -> InitialState:
        """Parse `inputs` and `overrides` in the syntax of the command line."""
        return cls.from_arrays(bindings, parse_inputs(inputs, bindings.inputs), overrides, lane)

    @classmethod
    def from_counterexample(cls, bindings: PortBindings, counterexample: Counterexample) -> InitialState:
        inputs = [format_assignment(*item) for item in counterexample.inputs.items()]
        overrides = format_override_assignments(counterexample)
        state = cls.from_text(bindings, inputs, overrides, counterexample.lane or 0)
        return state.select_thread(*counterexample.thread or (None, None))

    def select_thread(self, block: object, thread: object) -> InitialState:
        """Return a copy that displays `thread` of `block`. An argument that is None changes nothing."""
        launch = self.bindings.code.launch
        return replace(
            self,
            block=self.block if block is None else parse_launch_index(launch, "block", block),
            thread=self.thread if thread is None else parse_launch_index(launch, "thread", thread),
        )

    @classmethod
    def from_keywords(cls, bindings: PortBindings, keywords: Mapping[str, Any]) -> InitialState:
        """Parse the `keywords` of `trace` or `debug`. A port takes precedence over an option of its name."""
        port_names, inputs = {port.name for port in bindings.inputs}, dict(keywords)
        block, thread = (
            None if name in port_names else inputs.pop(name, None) for name in ("block", "thread")
        )
        return cls._from_input_keywords(bindings, inputs).select_thread(block, thread)

    @classmethod
    def _from_input_keywords(cls, bindings: PortBindings, inputs: dict[str, Any]) -> InitialState:
        ports = {port.name: port for port in bindings.inputs}
        counterexample, overrides, lane = (
            None if name in ports else inputs.pop(name, None) for name in ("counterexample", "open", "lane")
        )
        if counterexample is not None:
            if not isinstance(counterexample, Counterexample):
                type_name = type(counterexample).__name__
                raise Error(f"`counterexample` must be a `Counterexample` from a report, got {type_name}")
            if inputs or overrides or lane is not None:
                raise Error("`counterexample` cannot be combined with inputs, `open` or `lane`")
            return cls.from_counterexample(bindings, counterexample)
        if not isinstance(overrides or {}, Mapping):
            raise Error(f"`open` must be a dict from names to bits, got {type(overrides).__name__}")
        if not isinstance(lane or 0, int):
            raise Error(f"`lane` must be an integer, got {type(lane).__name__}")
        texts = {name: _format_python_input(ports.get(name), value) for name, value in inputs.items()}
        arrays = parse_inputs(
            [f"{name}={text}" for name, text in texts.items() if text is not None], bindings.inputs
        )
        for name in (name for name, text in texts.items() if text is None):
            port, array = ports[name], read_input(ports[name], inputs[name])
            is_one_row = is_single_buffer(port, array) if bindings.code.launch else array.shape == port.shape
            arrays[name] = array.reshape(1, *port.shape) if is_one_row else array
        return cls.from_arrays(
            bindings, arrays, [f"{name}={bits}" for name, bits in (overrides or {}).items()], lane or 0
        )

    @classmethod
    def from_arrays(
        cls, bindings: PortBindings, arrays: Mapping[str, Array], overrides: Sequence[str], lane: int
    ) -> InitialState:
        """Select the wave that contains `lane` from `arrays`, which have one row per lane.

        The rows repeat if there are too few. Ports that are missing from `arrays` get default inputs.
        """
        wave_size = bindings.code.wave_size
        row_count = max((len(array) for array in arrays.values() if array.ndim), default=1)
        if not 0 <= lane < max(row_count, wave_size):
            raise Error(f"`lane` must be between 0 and {max(row_count, wave_size) - 1}, got {lane}")
        row_indices = np.arange(wave_size) + lane - lane % wave_size
        wave_arrays = {
            name: array[row_indices % len(array)] if array.ndim and len(array) else array
            for name, array in arrays.items()
        }
        missing_ports = [port for port in bindings.inputs if port.name not in arrays]
        _, validated_arrays = validate_inputs(
            bindings,
            wave_arrays | {port.name: _build_default_array(bindings, port) for port in missing_ports},
        )
        inputs = dict(zip(bindings.inputs, validated_arrays, strict=True))
        state = cls(
            bindings, inputs, dict(_parse_override(text, wave_size) for text in overrides), lane % wave_size
        )
        if missing_ports and (
            not bindings.code.launch
            or default_inputs.may_violate_assumptions(bindings, lambda port: state.get_encodings(port, 0))
        ):
            replacements = default_inputs.satisfy_assumptions(
                bindings, state.get_lane_values, lambda node: state._resolve_element(node)[0] in missing_ports
            )
            for node, encodings in replacements.items():
                port, index = state._resolve_element(node)
                column = get_storage(port.format).pack_encodings(encodings)
                inputs[port].reshape(wave_size, -1)[:, index] = column
        return state

    def _resolve_element(self, node: Int) -> tuple[Port, int]:
        """Return the port and the element index of the input variable `node`."""
        element = parse_element_label(self.bindings.inputs, node.variable.name)
        assert element and element[1] is not None
        return element[0], element[1]

    def get_lane_values(self, node: Int) -> list[int]:
        """Return the value in each lane of `node`, which is an input element or an unspecified value."""
        if node.variable.kind != "input":
            return (
                self.overrides.get(node.variable.name)
                or [node.variable.default] * self.bindings.code.wave_size
            )
        port, index = self._resolve_element(node)
        return get_storage(port.format).unpack_encodings(
            self.inputs[port].reshape(self.bindings.code.wave_size, -1)[:, index]
        )

    def get_encodings(self, port: Port, lane: int, count: int | None = None) -> list[int]:
        """Return the encodings of the first `count` elements of `port` in `lane`, by default of all."""
        return get_storage(port.format).unpack_encodings(self.inputs[port][lane : lane + 1].ravel()[:count])

    def replace_encodings(self, port: Port, lane: int, encodings: Sequence[int], start: int) -> InitialState:
        """Return a copy in which `port` holds `encodings` from element `start`.

        They replace those of `lane`, or those of every lane if `port` is uniform.
        """
        array = self.inputs[port].copy()
        lanes = (
            slice(None)
            if self.bindings.get_input_encoding(port, 0).variable.uniform
            else slice(lane, lane + 1)
        )
        elements = get_storage(port.format).pack_encodings(list(encodings))
        array.reshape(len(array), -1)[lanes, start : start + len(elements)] = elements
        return replace(self, inputs=self.inputs | {port: array})

    def format_input(self, port: Port) -> str:
        """Format the value of `port` in the syntax of the command line."""
        rows = [self.get_encodings(port, lane) for lane in range(self.bindings.code.wave_size)]
        texts = [format_hex(pack_encodings(encodings, port.format.width), port.width) for encodings in rows]
        return "/".join(texts if len(set(texts)) > 1 else texts[:1])


def _format_python_input(port: Port | None, value: object) -> str | None:
    """Convert the Python `value` for `port` to command-line text, or return None if it is an array.

    A single integer for a port with several elements is interpreted as its packed bits.
    """
    if isinstance(value, int) and port and port.shape:
        return hex(value)
    if port is None or isinstance(value, str) or type(value) in (int, float):
        return str(value)
    if isinstance(value, list | tuple) and to_array(value, f"`{port.name}`").dtype.kind in "if":
        return ",".join(map(str, np.array(value, object).ravel()))
    return None


def _build_default_array(bindings: PortBindings, port: Port) -> Array:
    """Return a wave of default inputs for `port`, rotating the pattern by one element per lane."""
    pattern = get_storage(port.format).pack_encodings(default_inputs.build_default_pattern(bindings, port))
    is_per_lane = bool(port.element_count) and not bindings.get_input_encoding(port, 0).variable.uniform
    indices = np.arange(bindings.code.wave_size)[:, np.newaxis] * is_per_lane + np.arange(port.element_count)
    return pattern[indices % len(pattern)].reshape(bindings.code.wave_size, *port.shape)


def _parse_override(text: str, wave_size: int) -> tuple[str, list[int]]:
    """Parse the `NAME=BITS` in `text` into the name and `wave_size` lane values."""
    name, _, bits_text = text.rpartition("=")
    parts = [part.strip() for part in bits_text.split("/")]
    is_numeric = all(re.fullmatch(r"0x[0-9a-f]+|0b[01]+|0|[1-9][0-9]{0,99}", part.lower()) for part in parts)
    if not name or not is_numeric or len(parts) not in (1, wave_size):
        raise Error(f"expected NAME=BITS to override an unspecified value, got `{text}`")
    return name.strip(), [int(part, 0) for part in parts] * (wave_size // len(parts))
