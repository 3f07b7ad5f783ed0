"""Tensors in `run`, `convert`, `reference=`, `Memory` and traces. PyTorch computes the expected values."""

import subprocess
import sys

import numpy as np
import pytest

import isa_sim
from isa_sim.runtime.tensors import view_tensor
from isa_sim.testing import assert_proved, assert_refuted, check

pytestmark = pytest.mark.thorough

FLOAT_DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e5m2fnuz": "float8_e5m2fnuz",
    "e8m0": "float8_e8m0fnu",
}
E2M1_VALUES = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]
LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "permuted": lambda x: x.reshape(2, 3, 8).permute(2, 0, 1),
    "sliced": lambda x: x[1::2, 3:7],
    "expanded": lambda x: x[2:3].expand(5, 8),
    "scalar": lambda x: x[3, 4],
    "empty": lambda x: x[:0],
    "negated": lambda x: x._neg_view(),
    "requires_grad": lambda x: x.clone().requires_grad_() * 2,
    "parameter": lambda x: sys.modules["torch"].nn.Parameter(x),
}
QUANTIZE_PAIR = """
//@ target sm_90
//@ in  x: bf16[2] = pair
//@ out y: e4m3[2] = result
mov.b32 {low, high}, pair;
cvt.f32.bf16 a, low;  cvt.f32.bf16 b, high;
cvt.rn.satfinite.e4m3x2.f32 result, b, a;
"""
QUANTIZE_SCALAR = """
//@ target sm_90
//@ in  x: bf16 = source
//@ out y: e4m3 = result
cvt.f32.bf16 a, source;
cvt.rn.satfinite.e4m3x2.f32 result, 0.0, a;
"""
SCALE_KERNEL = """
//@ target sm_90
//@ launch grid=1 block=8
//@ in  x: f32[2, 4] = [source]
//@ in  s: f32 = scale
//@ out y: bf16[2, 4] = [destination]
mov.u32 index, %tid.x;
mad.wide.u32 p, index, 4, source;  ld.global.f32 v, [p];
mul.rn.f32 v, v, scale;  cvt.rn.bf16.f32 h, v;
mad.wide.u32 q, index, 2, destination;  st.global.b16 [q], h;
"""


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    return module


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param


def assert_identical(actual, expected):
    assert (actual.dtype, actual.shape, actual.device) == (expected.dtype, expected.shape, expected.device)
    actual_bytes, expected_bytes = (
        tensor.detach().reshape(-1).contiguous().view(sys.modules["torch"].uint8).tolist()
        for tensor in (actual, expected)
    )
    assert actual_bytes == expected_bytes


def assemble_move(source_type, result_type):
    return isa_sim.assemble(
        "mov.b64 b, a;", target="sm_90", in_=f"x: {source_type} = a", out=f"y: {result_type} = b"
    )


@pytest.mark.parametrize("dtype_name", [*FLOAT_DTYPES.values(), "bool", "int8", "uint16", "int64"])
def test_view_shares_memory_and_strides(torch, dtype_name):
    tensor = (2.0 ** torch.arange(6)).reshape(2, 3).to(getattr(torch, dtype_name)).T[1:]
    array = view_tensor(tensor)
    assert array.dtype.name == dtype_name
    assert array.astype(float).tolist() == tensor.double().tolist()
    array[1, 1] = array.dtype.type(dtype_name != "bool")
    assert tensor.double()[1, 1] == (dtype_name != "bool")


def test_input_tensor_stays_resizable(torch):
    tensor = torch.ones(4)
    isa_sim.convert(tensor, "f16")
    assert tensor.resize_(1000).shape == (1000,)


@pytest.mark.parametrize("format_name", FLOAT_DTYPES)
def test_convert_equals_tensor_to(torch, device, format_name):
    dtype, x = getattr(torch, FLOAT_DTYPES[format_name]), torch.randn(1000, device=device) * 30
    x = x.abs() if format_name == "e8m0" else x
    assert_identical(isa_sim.convert(x, format_name), x.to(dtype))
    assert_identical(isa_sim.convert(x.to(dtype), torch.float32), x.to(dtype).float())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_convert_accepts_every_layout(torch, device, layout):
    x = LAYOUTS[layout](torch.randn(6, 8, dtype=torch.bfloat16, device=device))
    result, expected = isa_sim.convert(x, "e4m3"), x.resolve_neg().to(torch.float8_e4m3fn)
    assert_identical(result, expected)
    assert layout not in ("transposed", "permuted") or result.stride() == expected.stride()


def test_convert_reports_logical_index_of_transposed_tensor(torch):
    x = torch.zeros(3, 4)
    x[1, 2] = x[2, 3] = 1000
    with pytest.raises(isa_sim.Error, match=r"element \[2, 1\] is 1000"):
        isa_sim.convert(x.T, "e4m3")


def test_convert_packs_and_unpacks_fp4(torch, device):
    values = torch.tensor([E2M1_VALUES] * 2, device=device)
    encodings = torch.arange(16, dtype=torch.uint8, device=device).expand(2, 16)
    packed = (encodings[:, ::2] | encodings[:, 1::2] << 4).view(torch.float4_e2m1fn_x2)
    assert_identical(isa_sim.convert(values, "e2m1"), encodings)
    assert_identical(isa_sim.convert(values, torch.float4_e2m1fn_x2), packed)
    assert_identical(isa_sim.convert(values.T.contiguous().T, "float4_e2m1fn_x2"), packed)
    assert_identical(isa_sim.convert(packed, "f32"), values)
    assert_identical(isa_sim.convert(packed[:, 1::2], "f32"), values.reshape(2, 8, 2)[:, 1::2].reshape(2, 8))
    assert isa_sim.convert(packed[:0], "f32").shape == (0, 16)
    assert isa_sim.convert(packed[0, 1], "f32").tolist() == [1, 1.5]
    with pytest.raises(isa_sim.Error, match="even last dimension"):
        isa_sim.convert(values[:, :3], torch.float4_e2m1fn_x2)


@pytest.mark.parametrize(
    ("format_name", "dtype_name", "low", "high"),
    [("s4", "int8", -8, 7), ("u4", "uint8", 0, 15), ("u4b8", "int8", -8, 7), ("s16", "int16", -32768, 32767)],
)
def test_convert_returns_values_of_integer_formats(torch, format_name, dtype_name, low, high):
    x = torch.arange(-20, 20, 0.5)
    expected = x.round().clamp(low, high).to(getattr(torch, dtype_name))
    assert_identical(isa_sim.convert(x, format_name, saturate=True, nan=0), expected)


def test_convert_accepts_bool_and_signed_random_bits(torch):
    assert_identical(isa_sim.convert(torch.tensor([True, False]), "f32"), torch.tensor([1.0, 0.0]))
    x, random = torch.randn(100), torch.randint(1 << 16, (100,), dtype=torch.int32)
    expected = ((x.view(torch.int32) + random) >> 16).short().view(torch.bfloat16)
    assert_identical(isa_sim.convert(x, "bf16", round="stochastic", random=random, random_bits=16), expected)
    with pytest.raises(isa_sim.Error, match="requires `random_bits`"):
        isa_sim.convert(x, "bf16", round="stochastic", random=random)


@pytest.mark.parametrize(
    ("create_tensor", "message"),
    [
        (lambda torch: torch.ones(2).to_sparse(), "to_dense"),
        (lambda torch: torch.ones(2, device="meta"), "meta device"),
        (lambda torch: torch.ones(2, dtype=torch.complex64).conj(), "unsupported dtype complex64"),
        (lambda torch: torch.ones(2, dtype=torch.uint8).view(torch.int4), "unsupported dtype torch.int4"),
    ],
)
def test_unsupported_tensor_is_an_error(torch, create_tensor, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.convert(create_tensor(torch), "f32")


def test_run_returns_tensors(torch, device):
    program, base = isa_sim.assemble(QUANTIZE_PAIR), torch.randn(6, 8, dtype=torch.bfloat16, device=device)
    for x in (base[:, :2], base[:2].T, base[:1, :2].expand(9, 2), base[:0, :2], base[:, :2]._neg_view()):
        assert_identical(program.run(x=x)["y"], x.resolve_neg().to(torch.float8_e4m3fn))


@pytest.mark.parametrize(
    ("port_type", "dtype_name", "message"),
    [
        ("bf16[4]", "float16", "takes a tensor of torch.bfloat16, got torch.float16"),
        ("e4m3[4]", "uint8", "takes a tensor of torch.float8_e4m3fn, got torch.uint8"),
        ("s8[4]", "float32", "takes a tensor of torch.int8, got torch.float32"),
        ("e2m1[4]", "float32", "takes a tensor of torch.uint8 encodings, got torch.float32"),
        ("e2m1[4]", "uint8", "contains the byte 0xc8"),
        ("s8[4]", "int64", "contains 200"),
    ],
)
def test_run_rejects_wrong_dtype(torch, port_type, dtype_name, message):
    with pytest.raises(isa_sim.Error, match=message):
        assemble_move(port_type, "b8").run(x=torch.full((3, 4), 200).to(getattr(torch, dtype_name)))


def test_run_unpacks_narrow_elements(torch):
    packed = torch.randint(256, (5, 8), dtype=torch.uint8)
    nibbles = torch.stack([packed & 15, packed >> 4], -1).flatten(1)
    for x in (nibbles, packed, packed.view(torch.float4_e2m1fn_x2)):
        assert_identical(assemble_move("e2m1[16]", "u8[8]").run(x=x)["y"], packed)
    for x in (nibbles.char() - 8, packed.view(torch.int32)):
        assert_identical(assemble_move("u4b8[16]", "e2m1[16]").run(x=x)["y"], nibbles)
    assert_identical(assemble_move("s4[16]", "s4[16]").run(x=packed)["y"], (nibbles.char() ^ 8) - 8)


def test_run_accepts_raw_bits_and_bool(torch):
    x = torch.randn(4, 2)
    assert_identical(assemble_move("b32[2]", "f32[2]").run(x=x.view(torch.int32))["y"], x)
    assert_identical(assemble_move("u8[2]", "u8[2]").run(x=x > 0)["y"], (x > 0).byte())
    wide = isa_sim.assemble(
        "mov.b64 c, a; mov.b64 d, b;", target="sm_90", in_="x: b128 = a, b", out="y: b128 = c, d"
    )
    raw_bytes = torch.randint(256, (3, 16), dtype=torch.uint8)
    assert_identical(wide.run(x=raw_bytes)["y"], raw_bytes)


def test_run_accepts_buffers_of_one_launch(torch, device):
    program, x = isa_sim.assemble(SCALE_KERNEL), torch.randn(2, 4, device=device)
    expected = (x * 3).bfloat16()
    for buffer, scale in (
        (x, 3),
        (x.flatten(), torch.tensor(3.0)),
        (x.reshape(2, 2, 2), torch.tensor([3.0])),
    ):
        assert_identical(program.run(x=buffer, s=scale)["y"], expected)
    assert_identical(program.run(x=x[None], s=[3])["y"], expected[None])
    assert program.run(x=x.cpu().numpy(), s=3)["y"].tolist() == expected.tolist()
    with pytest.raises(isa_sim.Error, match=r"`x` must have shape \(n, 2, 4\) for n runs, got \(4, 2\)"):
        program.run(x=x.T, s=3)
    with pytest.raises(isa_sim.Error, match=r"`s` has shape \(2,\), which is 2 launches"):
        program.run(x=x, s=[3, 4])


def test_trace_and_debug_accept_tensors(torch):
    x = torch.tensor([1.5, -3], dtype=torch.bfloat16, requires_grad=True)
    program = isa_sim.assemble(QUANTIZE_PAIR)
    assert program.trace(x=x).outputs[0].values == ["1.5", "-3"]
    assert repr(program.debug(x=x)) == repr(program.debug(x=[1.5, -3]))
    trace = isa_sim.assemble(SCALE_KERNEL).trace(x=torch.arange(8.0), s=torch.tensor(2.0))
    assert trace.outputs[0].values == [str(2 * index) for index in range(8)]


def test_reference_receives_tensors_if_it_needs_them(torch):
    def quantize(x):
        return x.clamp(-448, 448).to(torch.float8_e4m3fn)

    assert "as tensors" in str(assert_proved(QUANTIZE_SCALAR, reference=quantize))
    report = assert_refuted(QUANTIZE_SCALAR, reference=lambda x: quantize(x.clamp(max=416)))
    assert report.counterexample.results[0].value == "448"


def test_reference_declares_tensors(torch):
    received_types = set()

    def annotated(x: torch.Tensor):
        received_types.add(type(x))
        return x

    def plain(x):
        received_types.add(type(x))
        return torch.from_numpy(x)

    program = assemble_move("f16", "f16")
    assert check(program, annotated) and received_types == {torch.Tensor}
    assert check(program, plain) and received_types == {torch.Tensor, np.ndarray}
    assert "as tensors" in str(check(program, torch.nn.Identity()))
    assert check(program, torch.clone)


def test_reference_returns_encodings_or_packed_elements(torch):
    program = assemble_move("u8[1]", "e2m1[2]")
    assert check(program, lambda x: x.view(torch.float4_e2m1fn_x2))
    assert check(program, lambda x: x.clone())
    assert check(program, lambda x: torch.cat([x & 15, x >> 4], 1))
    assert check(program, lambda x: torch.tensor(E2M1_VALUES)[torch.cat([x & 15, x >> 4], 1).long()])
    assert check(program, lambda x: torch.cat([x >> 4, x & 15], 1)).verdict == "refuted"


def test_reference_of_launch_can_flatten_its_result(torch):
    clauses = {"assume": ["s == 2"], "timeout": 20}
    report = assert_refuted(SCALE_KERNEL, reference=lambda x, s: (x * 3).bfloat16().view(-1, 4), **clauses)
    assert "differs from the reference" in report.counterexample.message


def test_failing_reference_raises_its_own_exception(torch):
    program = assemble_move("f16", "f16")
    with pytest.raises(ZeroDivisionError):
        check(program, lambda x: x.float() * (1 // 0))
    with pytest.raises(ZeroDivisionError):
        check(program, lambda x: x.astype(np.float32) * (1 // 0))


def test_memory_and_calls_accept_tensors(torch, device):
    memory, contents = isa_sim.Memory(), torch.randn(4, 2, dtype=torch.bfloat16, device=device).T
    memory.add("data", contents, at=0x1000)
    assert_identical(memory["data"], contents)
    code = isa_sim.assemble(
        ".reg .b64 p; .reg .b32 r, v; ld.global.b32 r, [p]; st.global.b32 [p + 4], v;", target="sm_90"
    )
    pair = torch.tensor([1.5, -2], dtype=torch.bfloat16)
    call = memory.call(code, {"p": torch.tensor(0x1000), "v": pair})
    assert_identical(call.array("r", torch.bfloat16), contents[0, :2].cpu())
    assert_identical(memory.read(0x1004, torch.bfloat16, 2), pair)
    memory.write(0x1008, -pair)
    assert_identical(memory["data"][1, :2].cpu(), -pair)


def test_array_callers_do_not_import_torch():
    code = (
        "import sys, numpy, isa_sim; isa_sim.convert(numpy.ones(2), 'f16'); "
        f"isa_sim.assemble({QUANTIZE_SCALAR!r}).run(x=[1.0]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
