"""Rendering of an expression's values against one input as an SVG document."""

from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from isa_sim.analysis.error_bounds.element_evaluator import BoolArray, FloatArray
from isa_sim.analysis.error_bounds.plot_axis import Axis, LinearAxis, LogarithmicAxis, select_axis
from isa_sim.support.errors import escape_control_characters

# Lengths in pixels.
_WIDTH, _LEFT, _RIGHT = 900, 90, 30
_HEADER_HEIGHT, _PANEL_HEIGHT, _PLOT_HEIGHT, _PADDING = 84, 320, 250, 10
_PLOT_WIDTH = _WIDTH - _LEFT - _RIGHT
_DATA_COLOR, _BOUND_COLOR, _WORST_COLOR = "#0969da", "#cf222e", "#bf5700"
_TEXT_COLOR, _NOTE_COLOR, _GRID_COLOR = "#1f2328", "#59636e", "#e1e4e8"
_MAX_TITLE_LENGTH = 85


@dataclass(frozen=True)
class PlotData:
    """The points (`inputs`, `values`), the worst point, the proved bound `upper`, and their labels."""

    title: str
    subtitle: str
    input_label: str
    inputs: FloatArray
    values: FloatArray
    is_allowed: BoolArray  # whether each point satisfies the assumptions
    worst_input: float
    worst_value: float
    upper: float
    upper_label: str


def render_svg(data: PlotData) -> str:
    """Return a plot of `data`. If its input axis is logarithmic, a second panel shows a linear detail."""
    order = np.argsort(data.inputs, kind="stable")
    order = order[np.isfinite(data.inputs[order])]
    inputs, values, is_allowed = data.inputs[order], data.values[order], data.is_allowed[order]
    values = np.where(is_allowed & np.isfinite(values), values, np.nan)  # NaN interrupts the curve
    input_axis = select_axis(_append_finite(inputs[is_allowed], data.worst_input))
    panels = [(input_axis, inputs, values, data.input_label)]
    if isinstance(input_axis, LogarithmicAxis) and np.isfinite(data.worst_input):
        with np.errstate(all="ignore"):
            is_near = np.abs(inputs / data.worst_input - 1) <= 1
        if len(np.unique(inputs[is_near & is_allowed])) > 1:
            detail_axis = LinearAxis(inputs[is_near & is_allowed])
            panels.append(
                (detail_axis, inputs[is_near], values[is_near], f"{data.input_label}, near the worst input")
            )

    height = _HEADER_HEIGHT + _PANEL_HEIGHT * len(panels)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {height}")
    svg.attrib |= {"width": str(_WIDTH), "height": str(height), "role": "img", "fill": _TEXT_COLOR}
    svg.attrib |= {"font-family": "system-ui, sans-serif", "font-size": "13"}
    _add_element(svg, "title", f"{data.title} against {data.input_label}")
    _add_element(svg, "rect", width=_WIDTH, height=height, fill="white")
    _add_header(
        svg, data, int((data.is_allowed & ~np.isfinite([data.inputs, data.values]).all(axis=0)).sum())
    )
    for index, (axis, panel_inputs, panel_values, label) in enumerate(panels):
        group = _add_element(
            svg, "g", transform=f"translate({_LEFT} {_HEADER_HEIGHT + index * _PANEL_HEIGHT})"
        )
        _add_panel(group, data, axis, panel_inputs, panel_values)
        _add_element(group, "text", label, x=_PLOT_WIDTH / 2, y=_PLOT_HEIGHT + 42, text_anchor="middle")
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, "unicode") + "\n"


def _add_element(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    """Append `tag` with `text` to `parent`. Underscores in the names of `attributes` become hyphens."""
    element = ElementTree.SubElement(parent, tag)
    for name, value in attributes.items():
        element.set(
            name.strip("_").replace("_", "-"), f"{value:.1f}" if isinstance(value, float) else str(value)
        )
    element.text = text and escape_control_characters(text)
    return element


def _append_finite(values: FloatArray, *others: float) -> FloatArray:
    """Return `values` followed by those of `others` that are finite, or a zero if there are none at all."""
    combined = np.append(values, [value for value in others if np.isfinite(value)])
    return combined if len(combined) else np.zeros(1)


def _add_header(svg: Element, data: PlotData, omitted_count: int) -> None:
    title = " ".join(data.title.split())
    title = title if len(title) <= _MAX_TITLE_LENGTH else f"{title[: _MAX_TITLE_LENGTH - 3]}..."
    _add_element(svg, "text", title, x=_LEFT, y=26, font_family="monospace", font_size=15, font_weight="bold")
    omitted_note = f"; {omitted_count:,} points that are not finite are omitted" * bool(omitted_count)
    _add_element(svg, "text", data.subtitle + omitted_note, x=_LEFT, y=46, fill=_NOTE_COLOR, font_size=12)
    _add_element(svg, "text", f"╌╌ {data.upper_label}", x=_LEFT, y=72, fill=_BOUND_COLOR)
    worst_label = f"○ worst input {data.worst_input:.9g}"
    _add_element(svg, "text", worst_label, x=_WIDTH - _RIGHT, y=72, fill=_WORST_COLOR, text_anchor="end")


def _add_panel(
    group: Element, data: PlotData, input_axis: Axis, inputs: FloatArray, values: FloatArray
) -> None:
    """Draw the axes, the points (`inputs`, `values`), and the bound and worst input of `data` in `group`."""
    covered_values = _append_finite(values[~np.isnan(values)], data.worst_value, data.upper)
    value_axis = (
        LinearAxis(covered_values) if isinstance(input_axis, LinearAxis) else select_axis(covered_values)
    )

    def map_input(value: FloatArray | float) -> FloatArray:
        return _PADDING + input_axis.map_values(np.asarray(value)) * (_PLOT_WIDTH - 2 * _PADDING)

    def map_value(value: FloatArray | float) -> FloatArray:
        return (
            _PLOT_HEIGHT - _PADDING - value_axis.map_values(np.asarray(value)) * (_PLOT_HEIGHT - 2 * _PADDING)
        )

    for tick, label in input_axis.list_ticks():
        x = float(map_input(tick))
        _add_element(group, "line", x1=x, x2=x, y2=_PLOT_HEIGHT, stroke=_GRID_COLOR)
        _add_element(
            group, "text", label, x=x, y=_PLOT_HEIGHT + 19, text_anchor="middle", class_="input-tick"
        )
    for tick, label in value_axis.list_ticks():
        y = float(map_value(tick))
        _add_element(group, "line", y1=y, y2=y, x2=_PLOT_WIDTH, stroke=_GRID_COLOR)
        _add_element(group, "text", label, x=-8, y=y, dy=4, text_anchor="end", class_="value-tick")
    _add_element(group, "rect", width=_PLOT_WIDTH, height=_PLOT_HEIGHT, fill="none", stroke=_NOTE_COLOR)
    with np.errstate(over="ignore"):  # an input that is not allowed can be far outside the axis
        curve = _build_curve(map_input(inputs), map_value(values))
    path = _add_element(group, "path", d=curve, fill="none", stroke=_DATA_COLOR, class_="values")
    path.attrib |= {"stroke-width": "1.5", "stroke-linecap": "round", "stroke-linejoin": "round"}
    if np.isfinite(data.upper):
        y = float(map_value(data.upper))
        _add_element(
            group,
            "line",
            y1=y,
            y2=y,
            x2=_PLOT_WIDTH,
            stroke=_BOUND_COLOR,
            stroke_dasharray="6 4",
            class_="bound",
        )
    if np.isfinite(data.worst_input):  # an infinite value is marked on the frame
        x, y = (
            float(map_input(data.worst_input)),
            float(np.clip(map_value(data.worst_value), 0, _PLOT_HEIGHT)),
        )
        _add_element(
            group, "circle", cx=x, cy=y, r=6, fill="none", stroke=_WORST_COLOR, stroke_width=2, class_="worst"
        )


def _build_curve(x: FloatArray, y: FloatArray) -> str:
    """Return path data that connects the points (`x`, `y`), except across a `y` that is NaN.

    `x` is sorted. Each pixel column is reduced to its first, least, greatest and last point.
    """
    indices = np.flatnonzero(~np.isnan(y))
    columns = np.split(indices, np.flatnonzero(np.diff(np.rint(x[indices]))) + 1)
    commands, previous_index = [], -2
    for column in filter(len, columns):
        first, last = column[0], column[-1]
        commands.append(f"{'L' if first == previous_index + 1 else 'M'}{x[first]:.1f} {y[first]:.1f}")
        commands += [f"V{end:.1f}" for end in (y[column].min(), y[column].max(), y[last])]
        previous_index = last
    return "".join(commands)
