"""The `assume` clauses that restrict an input to the valid encodings of its format."""

from collections.abc import Iterable, Iterator

from isa_sim.claims.clauses import Clause
from isa_sim.claims.ports import Port
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.numbers.formats import FloatFormat
from isa_sim.support.source import Source


def iter_format_assumptions(ports: Iterable[Port]) -> Iterator[Clause]:
    """Yield a clause for each input in `ports` whose format has bits that must be 0, as ue4m3 has."""
    for port in ports:
        fmt = port.format
        if port.is_input and port.element_count and isinstance(fmt, FloatFormat) and fmt.zero_bits:
            indices = [index + "_" * (index == port.name) for index in ("r", "c")[2 - len(port.shape) :]]
            element = f"{port.name}[{', '.join(indices)}]" if indices else port.name
            loops = "".join(
                f" for {index} in range({size})" for index, size in zip(indices, port.shape, strict=True)
            )
            text = f"bits({element}) < {1 << fmt.width - fmt.zero_bits}{loops}"
            yield Clause("assume", SourceFragment(text, Source(f"<{fmt.name}>", text)))
