"""Generates a one-instruction test program for each PTX instruction form of a target."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from isa_sim import dialects
from isa_sim.dialects.ptx.header import Header, Version
from isa_sim.specs.catalog import Catalog
from isa_sim.specs.entry import Entry
from isa_sim.specs.form import Form, OperandSpec


class CheckJob(NamedTuple):
    """A program in picklable form, which a worker process can load."""

    name: str
    text: str
    clauses: dict[str, list[str] | None]
    directory: str | None = None
    kernel_name: str | None = None  # of a Triton kernel, which is defined in the file `name`


def is_register_only(form: Form) -> bool:
    """Return whether `form` writes a register without accessing memory or branching."""
    body = form.entry.spec.body
    has_address_or_label = any(
        operand.type == "label" or operand.qualifiers & {"address", "parameter"}
        for operand in form.operand_specs
    )
    return (
        body is not None
        and "window" not in body
        and any(operand.writes for operand in form.operand_specs)
        and not has_address_or_label
        and not form.mnemonic.startswith("createpolicy")  # no bit of its result is specified
        and "needs_launch" not in form.entry.spec.let
        and form.encoding.isdisjoint(("memory", "smem"))
    )


def iter_register_forms(catalog: Catalog, entry: Entry, target: str) -> Iterator[Form]:
    """Yield the register-only forms of `entry`. The many forms of a memory access are skipped at once."""
    if not any("address" in declaration.split()[1:] for declaration in entry.spec.operands.values()):
        yield from filter(is_register_only, catalog.iter_legal_forms(entry, target))


def _list_registers(operand: OperandSpec) -> list[tuple[str, str, int]]:
    """Return the name, port type and width of each register that `operand` occupies."""
    if operand.qualifiers & {"pair", "single"}:
        registers = [
            (f"{operand.name}0", f"b{operand.width - 1}", operand.width - 1),
            (f"{operand.name}1", "b1", 1),
        ]
        return registers[: 1 + ("pair" in operand.qualifiers)]
    if "vector" in operand.qualifiers:
        return [
            (f"{operand.name}{index}", operand.format.name, operand.format.width)
            for index in range(operand.count or 1)
        ]
    return [
        (operand.name, operand.format.name + (f"[{operand.count}]" if operand.count else ""), operand.width)
    ]


def generate_form_program(form: Form, target: str) -> str:
    lines, operand_texts = [f"//@ target {target}"], []
    for operand in form.operand_specs:
        if "constant" in operand.qualifiers:
            operand_texts.append(str(zlib.crc32(form.mnemonic.encode()) % (1 << operand.width)))
            continue
        for name, port_type, width in _list_registers(operand):
            lines.append(f"//@ {'out' if operand.writes else 'in'} {name}: {port_type}")
            lines.append(f".reg .{'pred' if width == 1 else f'b{width}'} {name};")
        names = [name for name, _, _ in _list_registers(operand)]
        operand_texts.append(
            "{" + ", ".join(names) + "}" if "vector" in operand.qualifiers else "|".join(names)
        )
    if '"CC.CF"' in (form.entry.spec.body or ""):
        lines += ["//@ in carry: b1 = CC.CF", "//@ out carry_out: b1 = CC.CF"]
    return "\n".join([*lines, f"{form.mnemonic} {', '.join(operand_texts)};", ""])


def iter_form_jobs(target: str, max_version: Version | None = None) -> Iterator[CheckJob]:
    """Yield a job for each register-only form of `target` that the PTX version `max_version` has."""
    _, catalog = dialects.resolve_target(target)
    for entry in catalog.entries:
        for form in iter_register_forms(catalog, entry, target):
            if all(map(Header(max_version).permits_version, form.min_versions)):
                yield CheckJob(form.usage, generate_form_program(form, target), {})
