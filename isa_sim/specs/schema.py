"""The schema of a spec file. `isa_specs/schema.json` is generated from it, for completion in editors."""

import json
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT_VERSION = 2
_PtxVersion = Annotated[str, Field(pattern=r"^[0-9]{1,2}\.[0-9]$")]


class _StrictModel(BaseModel):
    """An immutable model that rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Example(_StrictModel):
    """A test case of an instruction: assembly text with initial and expected values."""

    asm: str
    target: str | None = Field(None, description="By default, the first target on which `asm` is legal.")
    given: dict[str, str | int] = Field(default_factory=dict, description="Initial values, by storage name.")
    thread_count: int | None = Field(None, ge=1, le=1024, description="Launch one block of this size.")
    expect: dict[str, str | int | list[str | int]] = Field(
        description="Expected final values, by storage name. A list has one value for each thread."
    )


class Instruction(_StrictModel):
    """A family of mnemonics that share operands and semantics."""

    syntax: str = Field(description="The mnemonic. `{...}` is optional, and `<name>` is one of `choices`.")
    summary: str
    choices: dict[str, list[str] | str] = Field(
        default_factory=dict, description="For each `<name>`, a list of values or the name of a set."
    )
    variants: dict[str, list[str] | str] = Field(
        default_factory=dict, description="Choices that overload a mnemonic instead of appearing in it."
    )
    let: dict[str, str] = Field(
        default_factory=dict, description="Named expressions over the choices and the target features."
    )
    operands: dict[str, str] = Field(default_factory=dict, description="`[out|inout] TYPE [QUALIFIER...]`.")
    options: dict[str, str] = Field(default_factory=dict, description="Trailing modifiers, with defaults.")
    encoding: str = Field("", description="The dialect's encoding keywords, or `let` names that hold them.")
    only: str = Field("True", description="The condition that selects this entry's mnemonics from `syntax`.")
    illegal: dict[str, str] = Field(
        default_factory=dict, description="Error messages, each with the condition under which it applies."
    )
    targets: str = Field("True", description="A condition on the target features and the choices.")
    min_version: dict[_PtxVersion, str] = Field(
        default_factory=dict, description="A PTX ISA version, and the forms that require it."
    )
    elementwise: bool = Field(False, description="Execute the body once for each element of packed operands.")
    body: str | None = None
    undefined: str | None = Field(None, description="Instead of `body`: why it cannot be emulated.")
    source: str = Field(description="The reference that specifies the behavior.")
    evidence: Literal["measured", "vendor", "manual", "inferred"]
    chip: str | None = Field(None, description="The device on which the behavior was measured.")
    weaker: dict[Literal["vendor", "manual", "inferred"], str] = Field(
        default_factory=dict, description="A lower evidence grade, and the forms or targets that have it."
    )
    examples: list[Example] = Field(default_factory=list)


class SpecFileSchema(_StrictModel):
    """The top-level mapping of a spec file."""

    version: int = Field(
        1, ge=1, le=FORMAT_VERSION, description="The format version. Older versions are migrated on load."
    )
    dialect: str
    targets: dict[str, dict[str, str | int | bool]] = Field(
        default_factory=dict, description="The features of each target."
    )
    types: dict[str, str] = Field(default_factory=dict, description="The dialect's aliases for formats.")
    sets: dict[str, list[str]] = Field(default_factory=dict, description="Named lists of choice values.")
    functions: str = Field("", description="`def` statements that every file of the dialect can call.")
    instructions: list[Instruction] = Field(default_factory=list)


def generate_json_schema() -> str:
    return json.dumps(SpecFileSchema.model_json_schema(), indent=1) + "\n"


if __name__ == "__main__":
    print(generate_json_schema(), end="")
