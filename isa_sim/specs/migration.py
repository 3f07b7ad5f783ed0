"""Migrates a spec file of format version 1 to the current names of the bundled functions.

A called function sees the choices, `let` names and options of its caller, and a local variable can shadow a
function. Renaming only the calls could therefore change what a name resolves to. Instead, the migration
applies one injective renaming to every definition and use in the file, which preserves name resolution:

- A bundled name of version 1 becomes its current name.
- A name that has been bundled since version 1 gets a suffix that no identifier can contain.

Only syntax trees and scope keys are renamed. The source text, and with it every error location, is unchanged.
"""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from isa_sim.language.expressions import Scope
from isa_sim.specs import v1_names

_COLLISION_SUFFIX = "@v1"


@dataclass(frozen=True, eq=False)
class Migration:
    """A renaming from the names in a spec file to the names under which its code is evaluated."""

    renames: Mapping[str, str]
    keyword_renames: Mapping[str, Mapping[str, str]]  # by the name of the callee in the file

    @cached_property
    def _original_names(self) -> dict[str, str]:
        return {new_name: old_name for old_name, new_name in self.renames.items()}

    def rename_variable(self, name: str) -> str:
        return self.renames.get(name, name)

    def restore_variable(self, name: str) -> str:
        """Return the name that the spec file uses for the migrated `name`."""
        return self._original_names.get(name, name)

    def is_unavailable(self, name: str) -> bool:
        """Return whether `name`, as the spec file has it, was bundled only after the file's version."""
        return self.rename_variable(name).endswith(_COLLISION_SUFFIX)

    def rename_keys(self, scope: Scope) -> Scope:
        return {self.rename_variable(name): value for name, value in scope.items()} if self.renames else scope

    def restore_keys(self, scope: Scope) -> Scope:
        return {self.restore_variable(key): value for key, value in scope.items()} if self.renames else scope

    def rewrite_tree(self, tree: ast.AST) -> None:
        """Rename the variables and keyword arguments in the statement or expression `tree`, in place."""
        for node in ast.walk(tree):  # visits a call before the name of its callee
            if isinstance(node, ast.Name):
                node.id = self.rename_variable(node.id)
            elif isinstance(node, ast.Call):
                callee = node.func.id if isinstance(node.func, ast.Name) else ""
                keyword_renames = self.keyword_renames.get(callee, {})
                for keyword in node.keywords:
                    if keyword.arg:
                        keyword.arg = keyword_renames.get(keyword.arg) or self._rename_parameter(keyword.arg)

    def rewrite_function(self, definition: ast.FunctionDef) -> None:
        """Rename the function `definition`, its parameters and its body, in place."""
        definition.name = self.rename_variable(definition.name)
        for default in definition.args.defaults:
            self.rewrite_tree(default)
        parameters = {item.arg: self._rename_parameter(item.arg) for item in definition.args.args}
        for parameter in definition.args.args:
            parameter.arg = parameters[parameter.arg]
        body_migration = replace(
            self,
            renames={**self.renames, **parameters},
            keyword_renames={
                key: names for key, names in self.keyword_renames.items() if key not in parameters
            },
        )
        for statement in definition.body:
            body_migration.rewrite_tree(statement)

    def _rename_parameter(self, name: str) -> str:
        """Rename the parameter or keyword `name` only if it could capture a migrated call.

        A parameter shadows a function throughout the body, so it can keep an old function's name. The
        keywords of intrinsics, such as `rounded` of `widened`, must keep theirs.
        """
        return self.rename_variable(name) if self.is_unavailable(name) else name


NO_MIGRATION = Migration({}, {})


def build_v1_migration(dialect: str, bundled_names: Iterable[str]) -> Migration:
    """Return the migration for `dialect`, whose current functions and intrinsics are `bundled_names`."""
    function_renames = v1_names.FUNCTION_RENAMES.get(dialect, {})
    new_names = set(bundled_names) - function_renames.keys() - v1_names.INTRINSICS
    collision_renames = {name: name + _COLLISION_SUFFIX for name in new_names}
    return Migration(function_renames | collision_renames, v1_names.PARAMETER_RENAMES.get(dialect, {}))
