"""Parses one spec file, and records the source location of each key and value."""

from typing import Protocol

import yaml
from pydantic import ValidationError

from isa_sim.language.source_fragment import SourceFragment
from isa_sim.specs.schema import Example, Instruction, SpecFileSchema
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location, format_suggestion
from isa_sim.support.source import Source
from isa_sim.support.unicode_spaces import normalize_spaces

KeyPath = tuple[str | int, ...]
type _YamlValue = str | list[_YamlValue] | dict[str, _YamlValue]


class _Mark(Protocol):
    """A zero-based source position from the YAML parser."""

    @property
    def line(self) -> int: ...

    @property
    def column(self) -> int: ...


class SpecFile:
    """A parsed spec file. Every scalar is read as a string, so YAML does not coerce `no` or `010`."""

    def __init__(self, source: Source) -> None:
        if not source.text.isascii():
            source = Source(source.name, normalize_spaces(source.text))
        self.source = source
        self._value_nodes: dict[KeyPath, yaml.Node] = {}
        self._key_nodes: dict[KeyPath, yaml.Node] = {}
        try:
            self._check_nesting_and_aliases()
            root = yaml.compose(source.text, yaml.CBaseLoader)
        except yaml.YAMLError as error:
            problem = getattr(error, "problem", None) or "unreadable character"
            location = self._locate_mark(getattr(error, "problem_mark", None))
            raise Error(f"invalid YAML: {problem}", location) from None
        try:
            self.spec = SpecFileSchema.model_validate(root and self._convert_node(root, ()))
        except ValidationError as error:
            raise self._build_schema_error(error) from None

    def __eq__(self, other: object) -> bool:
        """Compare by path and text, so that identical files share one validated catalog."""
        return isinstance(other, SpecFile) and (self.source.name, self.source.text) == (
            other.source.name,
            other.source.text,
        )

    def __hash__(self) -> int:
        return hash(self.source.text)

    def _check_nesting_and_aliases(self) -> None:
        depth = 0
        for event in yaml.parse(self.source.text, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise Error(
                    f"YAML aliases are not supported in a spec, got `*{event.anchor}`",
                    self._locate_mark(event.start_mark),
                    "Use `sets` or `functions` for shared definitions.",
                )
            if depth > limits.MAX_NESTING_DEPTH:
                raise Error(
                    f"the YAML nesting depth exceeds the limit of {limits.MAX_NESTING_DEPTH}",
                    self._locate_mark(event.start_mark),
                )

    def _convert_node(self, node: yaml.Node, path: KeyPath) -> _YamlValue:
        """Convert `node` to strings, lists and dicts, and index it and its descendants under `path`."""
        self._value_nodes[path] = node
        if isinstance(node, yaml.ScalarNode):
            return str(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_node(item, (*path, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Error(
                    f"a mapping key must be a scalar, got a {key.id}", self._locate_mark(key.start_mark)
                )
            if key.value in mapping:
                raise Error(f"duplicate key `{key.value}`", self._locate_mark(key.start_mark))
            self._key_nodes[(*path, key.value)] = key
            mapping[key.value] = self._convert_node(item, (*path, key.value))
        return mapping

    def _locate_mark(self, mark: _Mark | None, length: int = 1) -> Location:
        if mark is None:
            return self.source.get_location(1)
        return self.source.get_location(mark.line + 1, mark.column + 1, length)

    def locate_key(self, *path: str | int) -> Location:
        """Return the location of the last key of `path`, or of its closest ancestor that exists."""
        while path and path not in self._value_nodes:
            path = path[:-1]
        node = self._key_nodes.get(path) or self._value_nodes.get(path)
        length = len(str(path[-1])) if path in self._key_nodes else 1
        return self._locate_mark(node.start_mark if node else None, length)

    def get_fragment(self, *path: str | int) -> SourceFragment:
        """Return a new fragment for the scalar at `path`, positioned at the first character of its text."""
        node = self._value_nodes[path]
        mark, style = node.start_mark, getattr(node, "style", None)
        if style not in ("|", ">"):
            return SourceFragment(node.value, self.source, mark.line + 1, mark.column + 1 + bool(style))
        first_line = next((line for line in self.source.lines[mark.line + 1 :] if line.strip()), "")
        indent = len(first_line) - len(first_line.lstrip())
        return SourceFragment(node.value, self.source, mark.line + 2, indent + 1)

    def _build_schema_error(self, error: ValidationError) -> Error:
        """Convert one problem of `error`. An unknown key has priority: a typo also causes a missing key."""
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        path = problem["loc"]
        location = self.locate_key(*path)
        if problem["type"] == "extra_forbidden":
            model = SpecFileSchema if len(path) == 1 else Instruction if len(path) == 3 else Example
            hint = format_suggestion(str(path[-1]), model.model_fields)
            return Error(f"unknown key `{path[-1]}`", location, hint)
        if not path:
            return Error("a spec must be a mapping with the keys `dialect` and `instructions`", location)
        if problem["type"] == "missing":
            return Error(f"the required key `{path[-1]}` is missing", location)
        # pydantic appends the names of union members to the path, and those are not keys of the file.
        key_path = [str(key) for index, key in enumerate(path) if path[: index + 1] in self._value_nodes]
        return Error(f"invalid value for `{'.'.join(key_path)}`: {problem['msg']}", location)
