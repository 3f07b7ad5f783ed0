"""`emulate` against results from an H200, against PyTorch, and against a real launch where there is a GPU."""

import runpy

import pytest
from support.kernel_cases import KERNEL_CASES, KERNEL_DIRECTORY, load_recording

import isa_sim

pytestmark = pytest.mark.thorough
# The grid, the name and the dtype of each tensor, and the scalars of each recorded kernel.
LAUNCHES = {
    "cast_e4m3": (2, {"x": "bfloat16", "y": "float8_e4m3fn"}, [1000]),
    "quantize_groups": (4, {"x": "bfloat16", "y": "float8_e4m3fn", "s": "float32"}, []),
    "dequantize_int4_rows": (2, {"x": "uint8", "s": "float16", "y": "float16"}, []),
    "quantize_mxfp4": (2, {"x": "bfloat16", "y": "uint8", "s": "uint8"}, []),
}
SOURCE = """
import triton
import triton.language as tl

OFFSET = tl.constexpr(1)

def clear_total(arguments):
    arguments["total"].zero_()

@triton.autotune([triton.Config({"BLOCK": size}, pre_hook=clear_total) for size in (32, 128)], ["n"])
@triton.heuristics({"HAS_BIAS": lambda arguments: arguments["bias"] is not None})
@triton.jit
def add_all(src, bias, total, n, BLOCK: tl.constexpr, HAS_BIAS: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(src + offsets, offsets < n, 0)
    if HAS_BIAS:
        x += tl.load(bias + offsets, offsets < n, 0)
    tl.atomic_add(total, tl.sum(x))

@triton.jit
def gather(src, dst, strides, scale, is_negated, big, COLUMNS: tl.constexpr):
    row, columns = tl.program_id(1), tl.arange(0, COLUMNS)
    x = tl.load(src + row * strides[0] + columns * strides[1]) * scale + (big >> 40)
    tl.store(dst + row * COLUMNS + columns, tl.where(is_negated, -x, x))

@triton.jit
def store_index(dst):
    tl.store(dst, tl.program_id(0) + OFFSET)
"""


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("triton")
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def kernels(torch, tmp_path_factory):
    path = tmp_path_factory.mktemp("emulate") / "kernels.py"
    path.write_text(SOURCE)
    return runpy.run_path(str(path)) | runpy.run_path(str(KERNEL_DIRECTORY / "triton_kernels.py"))


def build_tensors(torch, name, input_class):
    """Return the recorded tensors of the kernel `name`, and a copy in which the outputs are zero."""
    recording = load_recording(name, input_class)
    expected = {
        port: torch.tensor(recording[port]).flatten().view(getattr(torch, dtype))
        for port, dtype in LAUNCHES[name][1].items()
    }
    output_names = [
        clause.split()[1][:-1] for clause in KERNEL_CASES[name]["clauses"] if clause.startswith("out ")
    ]
    return expected, {
        port: torch.zeros_like(tensor) if port in output_names else tensor.clone()
        for port, tensor in expected.items()
    }


@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")  # the payload of a NaN
@pytest.mark.parametrize(
    ("target", "input_class"),
    [("sm_90", "ordinary"), ("sm_90", "special"), ("gfx950", "ordinary"), ("gfx1201", "ordinary")],
)
@pytest.mark.parametrize("name", LAUNCHES)
def test_launch_gives_the_recorded_bytes(torch, kernels, name, target, input_class):
    if target == "gfx1201":
        pytest.importorskip("triton", "3.9", "the compiler of Triton 3.6 aborts the process on FP8")
    (grid, _, scalars), (expected, tensors) = LAUNCHES[name], build_tensors(torch, name, input_class)
    isa_sim.emulate(kernels[name], target)[(grid,)](
        *tensors.values(), *scalars, **KERNEL_CASES[name]["constants"]
    )
    for port, tensor in tensors.items():
        assert torch.equal(tensor.view(torch.uint8), expected[port].view(torch.uint8)), port


@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
@pytest.mark.parametrize("num_warps", [1, 4, 8])
@pytest.mark.parametrize("name", LAUNCHES)
def test_launch_equals_the_gpu_on_random_bits(torch, kernels, name, num_warps):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    (grid, _, scalars), factor, generator = LAUNCHES[name], 1024, torch.Generator().manual_seed(num_warps)
    tensors = [
        torch.randint(256, (tensor.nbytes * factor,), dtype=torch.uint8, generator=generator).view(
            tensor.dtype
        )
        for tensor in build_tensors(torch, name, "ordinary")[0].values()
    ]
    device_tensors, scalars = [tensor.cuda() for tensor in tensors], [count * factor - 3 for count in scalars]
    keywords = KERNEL_CASES[name]["constants"] | {"num_warps": num_warps}
    kernels[name][(grid * factor,)](*device_tensors, *scalars, **keywords)
    target = "sm_{}{}".format(*torch.cuda.get_device_capability())
    isa_sim.emulate(kernels[name], target)[(grid * factor,)](*tensors, *scalars, **keywords)
    for actual, expected in zip(tensors, device_tensors, strict=True):
        assert torch.equal(actual.view(torch.uint8), expected.cpu().view(torch.uint8))


@pytest.mark.parametrize("target", ["sm_90", "gfx950"])
@pytest.mark.parametrize("keywords", [{}, {"BLOCK": 128}])
def test_wrappers_hooks_and_grid_function(torch, kernels, target, keywords):
    x, total, block_sizes = torch.arange(300, dtype=torch.int32), torch.tensor([5], dtype=torch.int32), []

    def compute_grid(arguments):
        block_sizes.append(arguments["BLOCK"])
        return (-(-arguments["n"] // arguments["BLOCK"]),)

    for bias, count in ((None, 300), (x, 1), (x, 48), (None, 0)):
        isa_sim.emulate(kernels["add_all"], target)[compute_grid](x, bias, total, n=count, **keywords)
        assert total.item() == x[:count].sum().item() * (1 if bias is None else 2)
    assert set(block_sizes) == {keywords.get("BLOCK", 32)}


@pytest.mark.parametrize("target", ["sm_80", "gfx1201"])
def test_scalars_tuples_and_views(torch, kernels, target):
    base = torch.arange(400, dtype=torch.float32).reshape(20, 20)
    for x, is_negated in ((base[1:4, 3:11], True), (base.t()[:3, :16:2], False)):
        y = torch.empty(3, 8)
        isa_sim.emulate(kernels["gather"], target)[1, 3](x, y, x.stride(), 0.375, is_negated, -(3 << 40), 8)
        assert torch.equal(y, (x * 0.375 - 3) * (-1 if is_negated else 1))


def test_allow_disables_a_hardware_rule(torch, kernels):
    pytest.importorskip("triton", "3.9")
    expected, tensors = build_tensors(torch, "cast_e4m3", "ordinary")
    with pytest.raises(isa_sim.Error, match="operand-overlap"):
        isa_sim.emulate(kernels["cast_e4m3"], "gfx1250")[(2,)](*tensors.values(), 1000, 512)
    isa_sim.emulate(kernels["cast_e4m3"], "gfx1250", allow="operand-overlap")[(2,)](
        *tensors.values(), 1000, 512
    )
    assert torch.equal(tensors["y"].view(torch.uint8), expected["y"].view(torch.uint8))


def test_reinterpreted_tensor(torch, kernels):
    import triton

    x, y = torch.tensor([1.0, 500.0]), torch.zeros(2, dtype=torch.uint8)
    isa_sim.emulate(kernels["cast_e4m3"])[(1,)](x, triton.reinterpret(y, triton.language.float8e4nv), 2, 32)
    assert y.view(torch.float8_e4m3fn).tolist() == [1, 448]


@pytest.mark.parametrize("target", ["sm_90", "gfx950"])
def test_faults_name_the_python_line_and_change_no_tensor(torch, kernels, target):
    y = torch.zeros(1, dtype=torch.int32)
    with pytest.raises(isa_sim.Error, match=r"(?s)kernels\.py:28:.*race.*tl\.store\(dst"):
        isa_sim.emulate(kernels["store_index"], target)[(2,)](y)
    assert y.item() == 0
    x, y = torch.ones(100), torch.empty(99, dtype=torch.float8_e4m3fn)
    with pytest.raises(isa_sim.Error, match=r"triton_kernels\.py:11:.*out-of-bounds.*output_ptr"):
        isa_sim.emulate(kernels["cast_e4m3"], target)[(1,)](x, y, 100, 128)


def test_changed_global_takes_effect(torch, kernels, monkeypatch):
    import triton

    kernel, y = kernels["store_index"], torch.zeros(1, dtype=torch.int32)
    for offset in (1, 7):
        monkeypatch.setitem(kernel.__globals__, "OFFSET", triton.language.constexpr(offset))
        isa_sim.emulate(kernel)[(1,)](y)
        assert y.item() == offset


@pytest.mark.parametrize(
    ("grid", "build_arguments", "keywords", "message"),
    [
        (2, lambda y: [y], {}, "the grid must be a tuple"),
        ((1,), lambda y: [], {}, "missing 1 required positional argument: 'dst'"),
        ((1,), lambda y: [y.numpy()], {}, "invalid arguments for the kernel `store_index`"),
        ((1,), lambda y: [y.to("meta")], {}, "`dst` must be a dense tensor"),
        ((1,), lambda y: [y], {"num_warp": 2}, "Did you mean `num_warps`"),
        ((1,), lambda y: [3], {}, r"kernels\.py:28:\d+: Triton: "),
    ],
)
def test_invalid_launch_names_its_cause(torch, kernels, grid, build_arguments, keywords, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.emulate(kernels["store_index"])[grid](*build_arguments(torch.zeros(1)), **keywords)
