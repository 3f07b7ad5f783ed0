"""The names of the instances of an unspecified value in a launch, as a counterexample prints them."""

import re
from dataclasses import replace

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, build_variable
from isa_sim.machine.launch import ThreadId
from isa_sim.numbers.operations import substitute_nodes

_QUALIFIER = re.compile(r" in (?:thread ([0-9]{1,9}) of )?block ([0-9]{1,10})$")
_SUFFIXES = {"thread": " in thread {thread} of block {block}", "block": " in block {block}", "grid": ""}


def split_qualified_name(name: str) -> tuple[str, ThreadId]:
    """Return `name` without its thread and block, and their indices, which are 0 if they are missing."""
    match = _QUALIFIER.search(name)
    return (
        (name[: match.start()], ThreadId(int(match[2]), int(match[1] or 0)))
        if match
        else (name, ThreadId(0, 0))
    )


def qualify_variables(value: Int, scope: str, thread_id: ThreadId) -> Int:
    """Return `value` with each unspecified variable of `scope` replaced by the instance of `thread_id`."""
    suffix = _SUFFIXES[scope].format(**thread_id._asdict())
    instances = {
        node: build_variable(replace(node.variable, name=node.variable.name + suffix))
        for node in find_variables([value])
        if node.variable.kind == "open"
    }
    return substitute_nodes([value], instances)[0]
