"""The debugger's commands. Each `do_` method yields lines of output, and its docstring is its help text."""

import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa_sim.debugger.examine_command import examine_memory
from isa_sim.debugger.operand_usage import format_register_names
from isa_sim.debugger.record_builder import build_step_record
from isa_sim.debugger.records import StepRecord, TraceValue, format_source_line, wrap_items
from isa_sim.debugger.run_controller import RunController
from isa_sim.debugger.tracing import format_heading, format_port_lines
from isa_sim.numbers.formats import FloatFormat, Format, resolve_format
from isa_sim.numbers.formatting import format_bit_fields, format_value
from isa_sim.numbers.reals import Real
from isa_sim.numbers.softfloat import evaluate_constant
from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion

_COMMAND_BY_ALIAS = {
    alias: name
    for name, aliases in {
        "step": "s si stepi n ni next nexti",
        "back": "rs rsi reverse-step reverse-stepi",
        "break": "b",
        "restart": "run",
        "list": "l",
        "quit": "exit",
    }.items()
    for alias in aliases.split()
}
_INFO_TOPICS = ("registers", "breakpoints", "step", "ports", "threads")
_WIDTH_BY_SIZE_LETTER = {"b": 8, "h": 16, "w": 32, "g": 64}
_MAX_PRINTED_STEPS, _LISTING_LINE_COUNT = 8, 11
OutputLines = Iterator[str]


def _parse_count(text: str, default: int = 1) -> int:
    if text and not re.fullmatch(r"[0-9][0-9_,]{0,15}", text):
        raise Error(f"expected a non-negative integer, got `{text}`")
    return int(re.sub("[_,]", "", text)) if text else default


def _resolve_prefix(prefix: str, choices: Sequence[str], description: str) -> str:
    """Return the one of `choices` that equals or uniquely starts with `prefix`."""
    matches = [prefix] if prefix in choices else [choice for choice in choices if choice.startswith(prefix)]
    if not matches:
        raise Error(f"unknown {description} `{prefix}`", hint=format_suggestion(prefix, choices))
    if len(matches) > 1:
        hint = f"Write {' or '.join(f'`{choice}`' for choice in matches)}."
        raise Error(f"ambiguous {description} `{prefix}`", hint=hint)
    return matches[0]


def _match_groups(pattern: str, text: str) -> tuple[str, ...]:
    """Return the groups of `pattern` in `text`. `pattern` must match every string."""
    match = re.fullmatch(pattern, text, re.DOTALL)
    assert match
    return match.groups("")


def _format_unindented(value: TraceValue) -> list[str]:
    return value.format_lines(margin="")


class CommandInterpreter:
    """Parses command lines and executes them on `controller`."""

    def __init__(self, controller: RunController) -> None:
        self.controller = controller
        self.has_quit = False

    @classmethod
    def list_command_names(cls) -> list[str]:
        return [name.removeprefix("do_") for name in vars(cls) if name.startswith("do_")]

    def parse_command(self, line: str) -> tuple[str, str]:
        """Split `line` into the full command name and the argument text."""
        word, arguments = _match_groups(r"\s*([^\s/]*)(.*)", line)
        prefix = _COMMAND_BY_ALIAS.get(word, word or line.strip())
        return _resolve_prefix(prefix, self.list_command_names(), "command"), arguments.strip()

    def execute_command(self, line: str) -> OutputLines:
        if line.strip() and not line.lstrip().startswith("#"):
            name, arguments = self.parse_command(line)
            yield from getattr(self, f"do_{name}")(arguments)

    def list_completions(self, preceding_text: str) -> list[str]:
        """Return the words that can follow `preceding_text` in a command line."""
        if not preceding_text.strip():
            return self.list_command_names()
        name = self.parse_command(preceding_text)[0]
        keywords = {"help": self.list_command_names(), "info": list(_INFO_TOPICS)}
        labels = list(self.controller.run.bindings.code.labels) if name == "break" else []
        return keywords.get(name) or labels + self.controller.expressions.list_names()

    def format_location(self) -> OutputLines:
        """Yield the next instruction or, if the program has ended, its outputs and clause results."""
        controller = self.controller
        yield from repr(controller).split("\n")
        if controller.has_ended:
            outputs = controller.run.read_ports(controller.run.bindings.outputs, controller.step_index)
            yield from format_port_lines(list(outputs))
            yield from (line for check in controller.checks for line in check.format_lines())

    def _format_switch(self, old_selection: str) -> list[str]:
        """Announce that a command has selected another thread of a launch than `old_selection`."""
        run = self.controller.run
        has_changed = run.bindings.code.launch and run.describe_selection() != old_selection
        return [f"Switching to {run.describe_selection()}."] if has_changed else []

    def _format_record(self, record: StepRecord) -> list[str]:
        return record.format_lines() + (self.controller.list_fault_lines() if record.fault else [])

    def do_step(self, arguments: str) -> OutputLines:
        """step [N]: execute the next N instructions (default 1)"""
        count = _parse_count(arguments)
        for stride in [1] * count if count <= _MAX_PRINTED_STEPS else [count]:
            selection = self.controller.run.describe_selection()
            if record := self.controller.step(stride):
                yield from self._format_switch(selection) + self._format_record(record)
            if not record or record.fault:
                break
        yield from self.format_location()

    def do_back(self, arguments: str) -> OutputLines:
        """back [N]: undo the last N instructions (default 1)"""
        self.controller.back(_parse_count(arguments))
        yield from self.format_location()

    def do_continue(self, arguments: str) -> OutputLines:
        """continue: run to a breakpoint, watchpoint, fault or the end"""
        controller = self.controller
        if arguments:
            raise Error(f"`continue` takes no arguments, got `{arguments}`")
        watchpoints = [point for point in controller.stop_points.values() if point.kind == "watch"]
        old_values = {
            point: replace(controller.read(point.text), name="old", origins=[]) for point in watchpoints
        }
        selection, triggered_points = controller.run.describe_selection(), controller.resume()
        yield from self._format_switch(selection)
        for point in triggered_points:
            yield f"{point}, after {controller.format_step_count()}"
            if point in old_values:
                yield from record.format_lines() if (record := controller.get_last_step()) else []
                new_value = replace(controller.read(point.text), name="new", origins=[])
                yield from _format_unindented(old_values[point]) + _format_unindented(new_value)
        if (
            not controller.triggered_points
            and controller.fault
            and (record := build_step_record(controller.run, controller.step_index))
        ):
            yield from self._format_record(record)
        elif controller.step_index == limits.MAX_RUN_STEPS:
            yield f"The program is still running at the limit of {controller.step_index:,} steps."
        yield from self.format_location()

    def do_restart(self, arguments: str) -> OutputLines:
        """restart [N]: go to the start, or to the state after N steps"""
        selection = self.controller.run.describe_selection()
        self.controller.go_to(_parse_count(arguments, 0))
        yield from self._format_switch(selection)
        yield from self.format_location()

    def do_break(self, arguments: str) -> OutputLines:
        """break [LINE] [if EXPR]: stop before a line or a label

        Examples: `break 12`, `break loop if n == 3`. Without a line or label, EXPR is tested before every
        instruction: `break if isnan(y[0])`.
        """
        location, *condition = (part.strip() for part in re.split(r"\bif\b", arguments, maxsplit=1))
        yield str(self.controller.break_at(location or None, next(iter(condition), None)))

    def do_watch(self, arguments: str) -> OutputLines:
        """watch EXPR: stop when a register, an element or memory changes

        Examples: `watch pair`, `watch y[3]`, `watch y`. `watch *addr(y) + 8` watches four bytes of memory.
        """
        yield str(self.controller.watch(arguments))

    def do_delete(self, arguments: str) -> OutputLines:
        """delete [N...]: remove breakpoints and watchpoints (default all)"""
        numbers = map(_parse_count, arguments.split()) if arguments else self.controller.stop_points
        self.controller.delete_stop_points(numbers)
        yield from ()

    def do_print(self, arguments: str) -> OutputLines:
        """print[/FORMAT] EXPR: print a register, a port or an expression

        FORMAT is a number format such as f16, e4m3 or u4b8, or a letter: x for hex, t for binary, d for
        signed, u for unsigned and f for float. EXPR uses the claim language, in which a register evaluates
        to its bits. Examples: `print/bf16 pair`, `print y[1] - x[4]`, `print/t word >> 4`.
        """
        specifier, text = _match_groups(r"(?:/(\S*))?\s*(.*)", arguments)
        controller = self.controller
        parsed = controller.expressions.parse_typed_expression(text)
        if isinstance(parsed.node, Real) and not specifier:
            number = evaluate_constant(controller.expressions.evaluate_node(parsed.node))
            yield f"{text}  {format_value(number)}"
            return
        value = controller.read(
            text, self._resolve_specifier(specifier, parsed.width, parsed.format) if specifier else None
        )
        if specifier == "t":
            fmt = (
                value.format
                if value.format and value.width % value.format.width == 0
                else resolve_format(f"b{value.width}")
            )
            encodings = [value.bits >> low & (1 << fmt.width) - 1 for low in range(0, value.width, fmt.width)]
            element_texts = [format_bit_fields(fmt, encoding) for encoding in reversed(encodings)]
            yield from wrap_items(f"{text}  ", element_texts, "  ", " | ")
        else:
            yield from _format_unindented(value)

    def _resolve_specifier(self, specifier: str, width: int, default_format: Format | None) -> Format | None:
        """Return the format for `specifier`: a format name, or a gdb letter that applies to `width` bits."""
        if specifier == "t" or (specifier == "f" and isinstance(default_format, FloatFormat)):
            return default_format
        prefix = {"x": "b", "d": "s", "u": "u", "f": "f"}.get(specifier)
        return self.controller.resolve_format(f"{prefix}{width}" if prefix else specifier)

    def do_set(self, arguments: str) -> OutputLines:
        """set NAME = VALUE: change a register, memory or an input

        Examples: `set bias = 0x64086408`, `set r = f32(1.5)`, `set y[0] = -2`, `set *addr(y) = 0`. Setting an
        input, as in `set x[1] = 7`, reruns the program up to the current step.
        """
        target, separator, value = arguments.removeprefix("var ").partition("=")
        if not separator:
            raise Error(f"expected `set NAME = VALUE`, got `{f'set {arguments}'.strip()}`")
        self.controller[target] = value
        yield from _format_unindented(self.controller.read(target))

    def do_x(self, arguments: str) -> OutputLines:
        """x[/N[FORMAT]] ADDRESS: print N elements of memory

        ADDRESS is a buffer, a variable or an expression. FORMAT is a number format, or gdb's letters: x, d, u
        or f for the type, and b, h, w or g for the size. Examples: `x/16 y`, `x/8f16 addr(x) + 32`.
        """
        count, specifier, address_text = _match_groups(r"(?:/(\d*)(\S*))?\s*(.*)", arguments)
        fmt = self.controller.resolve_format(specifier) if specifier.strip("bhwgxduf") else None
        if specifier and not fmt:
            width = next(
                (_WIDTH_BY_SIZE_LETTER[letter] for letter in specifier if letter in _WIDTH_BY_SIZE_LETTER), 32
            )
            fmt = self._resolve_specifier(specifier.strip("bhwg") or "x", width, None)
        for value in examine_memory(self.controller, address_text, _parse_count(count, 8), fmt):
            yield from _format_unindented(value)

    def do_list(self, arguments: str) -> OutputLines:
        """list [LINE]: print the source around LINE or the next instruction"""
        controller, lines = self.controller, self.controller.run.program.source.lines
        line_count = len(lines) - (not lines[-1])
        center_line = _parse_count(arguments, controller.line or line_count)
        first_line = max(1, min(center_line - _LISTING_LINE_COUNT // 2, line_count - _LISTING_LINE_COUNT + 1))
        for line in range(first_line, min(line_count, first_line + _LISTING_LINE_COUNT - 1) + 1):
            text = lines[line - 1].expandtabs(4)
            marker = "=>" * (line == controller.line)
            yield from (part.rstrip() for part in format_source_line(line, text, marker))

    def do_lane(self, arguments: str) -> OutputLines:
        """lane [N]: select lane N of the wave"""
        self.controller.lane = _parse_count(arguments, self.controller.lane)
        yield from format_heading(self.controller.run)

    def do_thread(self, arguments: str) -> OutputLines:
        """thread [N | X,Y,Z]: select a thread of the launch's block"""
        self.controller.thread = arguments or self.controller.thread
        yield from (self.controller.run.describe_selection(), *repr(self.controller).split("\n"))

    def do_block(self, arguments: str) -> OutputLines:
        """block [N | X,Y,Z]: select a block of the launch"""
        self.controller.block = arguments or self.controller.block
        yield from (self.controller.run.describe_selection(), *repr(self.controller).split("\n"))

    def do_why(self, arguments: str) -> OutputLines:
        """why EXPR: list the instructions that EXPR depends on"""
        yield from self.controller.why(arguments).format_lines()
        yield from _format_unindented(self.controller.read(arguments))

    def do_info(self, arguments: str) -> OutputLines:
        """info TOPIC: print registers, ports, breakpoints, step or threads"""
        controller, run = self.controller, self.controller.run
        prefix = {"watchpoints": "breakpoints"}.get(arguments, arguments)
        topic = _resolve_prefix(prefix, _INFO_TOPICS, "`info` topic")
        if topic == "registers":
            names = dict.fromkeys(
                format_register_names([register]) for register in run.instrumented.registers
            )
            yield from format_port_lines([controller.read(name) for name in names])
        elif topic == "breakpoints":
            descriptions = [str(point) for point in controller.stop_points.values()]
            yield from descriptions or ["No breakpoints or watchpoints."]
        elif topic == "ports":
            yield from format_port_lines(list(run.read_ports(run.bindings.ports, controller.step_index)))
        elif topic == "threads":
            yield from controller.list_thread_lines()
        else:
            yield f"{controller.format_step_count()} {'has' if controller.step_count == 1 else 'have'} run."
            yield from record.format_lines() if (record := controller.get_last_step(None)) else []

    def do_help(self, arguments: str) -> OutputLines:
        """help [COMMAND]: list the commands, or describe COMMAND"""
        for name in [self.parse_command(arguments)[0]] if arguments else self.list_command_names():
            first_line, _, details = inspect.getdoc(getattr(self, f"do_{name}")).partition("\n")  # type: ignore[union-attr]
            usage, _, summary = first_line.partition(": ")
            yield from wrap_items(f"{usage:23}  ", summary.split(), " " * 25, " ")
            yield from wrap_items("  ", details.split(), "  ", " ") if arguments and details else []

    def do_quit(self, arguments: str) -> OutputLines:
        """quit: exit the debugger (also Ctrl-D)"""
        self.has_quit = True
        yield from ()
