"""The debugger's interactive prompt, on a pseudo-terminal."""

import os
import re
from contextlib import contextmanager

import pexpect
from support.debugger_samples import CLI_COMMAND, NIBBLES

PROMPT, UP_ARROW = "(isa-sim) ", "\x1b[A"
COLOR_SEQUENCE = re.compile(r"\x1b\[[0-9;]*3[0-7]m")


@contextmanager
def spawn_debugger(tmp_path, text, **extra_environment):
    (tmp_path / "p.ptx").write_text(text)
    inherited_environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment = inherited_environment | {"TERM": "xterm", "INPUTRC": os.devnull} | extra_environment
    arguments = [*CLI_COMMAND[1:], "debug", "p.ptx"]
    with pexpect.spawn(
        CLI_COMMAND[0], arguments, 60, cwd=tmp_path, env=environment, encoding="utf-8"
    ) as child:
        child.expect_exact(PROMPT)
        yield child


def send_command(child, keys):
    """Send `keys` to `child`, and return its output up to the next prompt."""
    child.send(keys)
    child.expect_exact("\n")
    child.expect_exact(PROMPT)
    return child.before


def strip_escape_sequences(text):
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", text)


def test_prompt_supports_repeat_history_completion_and_eof(tmp_path):
    with spawn_debugger(tmp_path, NIBBLES) as child:
        step_output = send_command(child, "s\r")
        assert "f16x2: 1032, 1032" in strip_escape_sequences(step_output)
        assert COLOR_SEQUENCE.search(step_output)
        assert "19:16 = x[4]" in strip_escape_sequences(
            send_command(child, "\r")
        )  # an empty line repeats `step`
        assert "=> 6" in strip_escape_sequences(send_command(child, "ba\t\r"))
        assert "=> 5" in strip_escape_sequences(send_command(child, UP_ARROW + "\r"))
        assert "word  0x76543210" in strip_escape_sequences(send_command(child, "pr\two\t\r"))
        assert "Did you mean `word`" in send_command(child, "p wrod\r")
        child.sendeof()
        child.expect(pexpect.EOF)
        assert child.wait() == 0


def test_no_color_variable_disables_color(tmp_path):
    with spawn_debugger(tmp_path, NIBBLES, NO_COLOR="1") as child:
        output = send_command(child, "step 3\r")
        assert "computed from x[4]" in strip_escape_sequences(output)
        assert not COLOR_SEQUENCE.search(output)


def test_ctrl_c_interrupts_infinite_loop(tmp_path):
    infinite_loop = "//@ target sm_80\nmov.b64 n, 1;\nloop_head: div.rn.f64 n, n, 1.5; bra loop_head;"
    with spawn_debugger(tmp_path, infinite_loop) as child:
        child.send("continue\r")
        child.expect_exact("\n")
        assert child.expect([pexpect.TIMEOUT, "limit"], timeout=0.3) == 0
        child.sendintr()
        child.expect_exact("Interrupted after")
        child.expect_exact(PROMPT)
        assert "=> 2" in strip_escape_sequences(send_command(child, "restart\r"))
        child.send("quit\r")
        child.expect(pexpect.EOF)
