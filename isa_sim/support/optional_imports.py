"""Imports the optional dependencies, and reports a missing one with its install command."""

import importlib
from types import ModuleType

from isa_sim.support.errors import Error


def import_optional(module_name: str) -> ModuleType:
    """Import `module_name`, whose top-level package has the same name on PyPI."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        package = module_name.partition(".")[0]
        if (error.name or "").partition(".")[0] != package:
            raise
        raise build_missing_package_error(package) from None


def build_missing_package_error(package: str) -> Error:
    return Error(f"the package `{package}` is not installed", hint=f"Run `pip install {package}`.")
