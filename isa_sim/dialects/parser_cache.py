"""Builds LALR parsers through the disk cache, since computing their tables dominates the time to assemble."""

import io

import lark

from isa_sim.support import disk_cache


def load_parser(grammar: str, **options: object) -> lark.Lark:
    """Return the LALR parser for `grammar`.

    `options` are passed to `lark.Lark`. They are pickled with the tables, so each must be a string or a
    stateless instance of a module-level class.
    """

    def serialize_parser() -> bytes:
        buffer = io.BytesIO()
        lark.Lark(grammar, parser="lalr", **options).save(buffer)
        return buffer.getvalue()

    option_keys = {name: value if isinstance(value, str) else type(value) for name, value in options.items()}
    key = f"lark {lark.__version__} {option_keys} {grammar}"
    return lark.Lark.load(io.BytesIO(disk_cache.get_or_build(key, serialize_parser)))
