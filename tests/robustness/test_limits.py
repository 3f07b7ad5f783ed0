"""Exceeding a limit produces an error or `undecided`, within bounded memory and CPU time."""

import resource

import pytest

CLAUSES = "//@ target {0}\n//@ in x: u32 = {1}\n//@ out y: u32 = {1}\n//@ expect y == x\n"
PTX = CLAUSES.format("sm_90", "a") + "mov.b32 a, a;\n"
AMD = CLAUSES.format("gfx942", "v0")
IPU = CLAUSES.format("ipu21", "$m0")
DEEP_EXPRESSION = "~(" * 5000 + "1" + ")" * 5000
REPEATED_SQUARES = "".join(f"//@ let a{n + 1} = a{n} * a{n}\n" for n in range(60))
CASES = {
    "power tower": (PTX + "//@ expect y < 9 ** 9 ** 9", "bits"),
    "unbounded shift": (PTX + "//@ expect y < 1 << x", "bits"),
    "large exponent": (PTX + "//@ expect y < 1e999999999", "bits"),
    "squaring": (PTX + f"//@ let a0 = x + 3\n{REPEATED_SQUARES}//@ expect a60 > 0", "bits"),
    "brackets in a claim": (PTX + f"//@ expect {DEEP_EXPRESSION}", "nest"),
    "long sum": (PTX + "//@ expect " + "x + " * 50_000 + "1 > 0", "nest"),
    "brackets in AMD": (AMD + f"v_mov_b32 v1, {DEEP_EXPRESSION}", "nest"),
    "scopes": (PTX + "{" * 5000 + "}" * 5000, "nest"),
    "registers": (PTX + ".reg .b32 r<4000000000>;", "limit"),
    "variable size": (PTX + ".local .b8 t[4000000000]; ld.local.u8 b, [t];", "limit"),
    "port size": (PTX + "//@ in z: u8[4000000000] = [p]", "limit"),
    "format width": (PTX + "//@ in z: u999999 = b", "limit"),
    "ranges": (PTX + "//@ expect x >= 0 for a in range(99999) for b in range(99999)", "limit"),
    "recursive let": (PTX + "//@ let f(n) = f(n + 1)\n//@ expect f(0)", "limit"),
    "recursive macro": (IPU + "#define A A A\nsetzi $m1, A", ""),
    "file size": (PTX + " " * (9 << 20), "limit"),
}


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.thorough
def test_exceeding_a_limit_is_an_error(run_isa_sim, name):
    text, expected_text = CASES[name]
    result = run_isa_sim("verify", "-", input=text, preexec_fn=set_resource_limits)
    assert result.returncode == 2 and expected_text in result.stderr and len(result.stderr) < 2000


@pytest.mark.parametrize(
    "text",
    [PTX + f"mul.lo.u32 a, a, {DEEP_EXPRESSION};", IPU + f"mul $m0, $m0, {DEEP_EXPRESSION}"],
    ids=["ptx", "ipu"],
)
def test_constants_folded_during_parsing_may_nest_deeply(run_isa_sim, text):
    assert run_isa_sim("verify", "-", input=text, preexec_fn=set_resource_limits).returncode == 0


@pytest.mark.thorough
@pytest.mark.parametrize("text", [PTX + "top: bra top;", AMD + "top: s_branch top", IPU + "top: bri top"])
def test_infinite_loop_stops_at_the_step_limit(run_isa_sim, text):
    result = run_isa_sim("verify", "-", input=text, preexec_fn=set_resource_limits)
    assert result.returncode == 3 and "loop unrolling exceeded the limit" in result.stdout
    result = run_isa_sim("run", "-", "x=1", input=text, preexec_fn=set_resource_limits)
    assert result.returncode == 2 and "still running" in result.stderr


def test_yaml_alias_bomb_is_rejected(run_isa_sim, tmp_path):
    levels = "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(30))
    (tmp_path / "bomb.yaml").write_text(f"l0: &l0 [x]\n{levels}")
    result = run_isa_sim("verify", "-", "--spec", "bomb.yaml", input=PTX, preexec_fn=set_resource_limits)
    assert result.returncode == 2 and "aliases" in result.stderr
