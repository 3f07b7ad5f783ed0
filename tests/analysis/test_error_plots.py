"""The SVG plot of a `Bound`, read back through its tick labels."""

import re
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest

import isa_sim

NARROWING = """
//@ target sm_90
//@ in x: f32[2] = a, b
//@ out y: e4m3[2] = codes
cvt.rn.satfinite.e4m3x2.f32 codes, b, a;
"""
COPY = "//@ target sm_80\n//@ in x: {0} = a\n//@ out y: {0} = b\nmov.b16 b, a;"


def find_elements(root, class_name):
    return root.findall(f".//*[@class='{class_name}']")


def parse_panels(svg_text):
    return ElementTree.fromstring(svg_text).findall("{*}g")


def build_decoder(panel, class_name, coordinate):
    """Return the function from pixels to values that the linear ticks of `class_name` define."""
    ticks = find_elements(panel, class_name)
    pixels, labels = [float(tick.get(coordinate)) for tick in ticks], [float(tick.text) for tick in ticks]
    return np.polynomial.Polynomial.fit(pixels, labels, 1)


def parse_points(panel):
    points = []
    for command, numbers in re.findall(r"([MLV])([^MLV]+)", find_elements(panel, "values")[0].get("d")):
        points.append([points[-1][0], float(numbers)] if command == "V" else [*map(float, numbers.split())])
    return np.array(points).T


def test_curve_bound_and_worst_input_match_numpy():
    report = isa_sim.bound(NARROWING, maximize="abs(y[1] - x[1])", assume="1 <= x[i] <= 3")
    (panel,) = parse_panels(report.render_plot())
    decode_x, decode_y = build_decoder(panel, "input-tick", "x"), build_decoder(panel, "value-tick", "y")
    x_pixels, y_pixels = parse_points(panel)
    x = decode_x(x_pixels)
    expected = np.abs(x.astype(ml_dtypes.float8_e4m3fn).astype(float) - x)
    assert len(x) > 700 and (x.min(), x.max()) == pytest.approx((1, 3), abs=0.005)
    np.testing.assert_allclose(decode_y(y_pixels), expected, atol=0.004)
    (bound,), (worst,) = find_elements(panel, "bound"), find_elements(panel, "worst")
    assert decode_y(np.array([bound.get("y1"), worst.get("cy")], float)) == pytest.approx(0.125, abs=0.001)
    worst_x = np.uint32(int(report.inputs["x"], 16) >> 32).view(np.float32)
    assert decode_x(float(worst.get("cx"))) == pytest.approx(worst_x, abs=0.005)


def test_wide_range_gets_a_logarithmic_overview_and_a_linear_detail():
    report = isa_sim.bound(COPY.format("bf16"), maximize="y", assume="abs(x) <= 100")
    overview, detail = parse_panels(report.render_plot())
    assert {"-2⁰", "0", "2⁰", "2⁻⁶⁴"} <= {tick.text for tick in find_elements(overview, "input-tick")}
    x = build_decoder(detail, "input-tick", "x")(parse_points(detail)[0])
    assert (x.min(), x.max()) == pytest.approx((0, 100), abs=0.1)


def test_curve_is_interrupted_where_the_assumptions_fail():
    report = isa_sim.bound(COPY.format("s16"), maximize="y", assume="10 <= abs(x) <= 20")
    assert find_elements(parse_panels(report.render_plot())[0], "values")[0].get("d").count("M") == 2


def test_default_input_is_the_element_that_the_expression_names():
    report = isa_sim.bound(
        "cvt.u16.u8 b, a2;",
        target="sm_80",
        in_="x: u4[4] = a2",
        out="y: u16 = b",
        let="total = sum(x[k] for k in range(4))",
        maximize="(total - 2 * x[2]) / 3",
    )
    assert "x[2] (u4)" in report.render_plot() and "x[3] (u4)" in report.render_plot("x[3]")
    with pytest.raises(isa_sim.Error, match=r"cannot plot against `x\[4\]`"):
        report.render_plot("x[4]")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("expression", "assume"),
    [
        ("1 / abs(y)", "not isnan(x)"),
        ("y", "x == -inf"),
        ("y", "x == 3"),
        ("isnan(y)", None),
        ("y * 2 ** 1008", "abs(x) < inf"),
        ("y / 2 ** 1060", "abs(x) < 8"),
    ],
)
def test_degenerate_data_has_finite_coordinates(expression, assume):
    svg_text = isa_sim.bound(COPY.format("f16"), maximize=expression, assume=assume).render_plot()
    attributes = [value for node in ElementTree.fromstring(svg_text).iter() for value in node.attrib.values()]
    assert not [value for value in attributes if "nan" in value or "inf" in value]


def test_expression_is_written_as_text():
    expression = "y if x <9 else 0  # </text><script>\x01"
    root = ElementTree.fromstring(isa_sim.bound(COPY.format("u16"), maximize=expression).render_plot())
    assert root.find("{*}text").text == "y if x <9 else 0 # </text><script>\ufffd"
    assert root.find(".//{*}script") is None


def test_constant_expression_cannot_be_plotted():
    with pytest.raises(isa_sim.Error, match="depends on no input"):
        isa_sim.bound(COPY.format("u16"), maximize="3").render_plot()
