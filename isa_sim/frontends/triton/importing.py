"""Imports the file of a `FILE.py::KERNEL` argument, and finds the kernel in it."""

import contextlib
import hashlib
import importlib.machinery
import importlib.util
import linecache
import sys
import traceback
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from isa_sim.frontends.triton import describe_kernels
from isa_sim.support.errors import Error, Location, locate_errors
from isa_sim.support.kernel_source import KernelSource, list_wrappers
from isa_sim.support.optional_imports import build_missing_package_error, import_optional


def import_kernel(source: KernelSource) -> Any:
    """Return the kernel that `source` selects. Execute the text of `source` if that has not been done."""
    if source.kernel is None:
        module = _execute_module(source)
        try:
            kernel = reduce(getattr, source.kernel_name.split("."), module)
        except AttributeError:
            message = f"{source.name} has no kernel `{source.kernel_name}`"
            raise Error(message, hint=describe_kernels(source)) from None
        with locate_errors(source.get_location(1)):
            list_wrappers(kernel)
            list_wrappers(import_optional("triton.language").max)  # is interpreted if Triton's import was
        source.kernel = kernel
    return source.kernel


def locate_exception(error: BaseException, source: KernelSource) -> Location | None:
    """Return the innermost line of `source` in the traceback of `error`, or None if it has none."""
    lines = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if Path(frame.f_code.co_filename).absolute() == source.path
    ]
    return locate_statement(source, lines[-1]) if lines else None


def locate_statement(source: KernelSource, line: int) -> Location:
    text = source.get_location(line).text
    return source.get_location(line, len(text) - len(text.lstrip()) + 1, len(text.strip()))


def _execute_module(source: KernelSource) -> ModuleType:
    """Execute `source` as a module of its package, under a name that no other module has."""
    knobs = import_optional("triton.knobs").runtime
    root, package_names = source.path.parent, list[str]()
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, package_names = root.parent, [root.name, *package_names]
    path = str(source.path)
    name = ".".join(
        [*package_names, f"kernel_file_{hashlib.sha256(path.encode(errors='replace')).hexdigest()[:8]}"]
    )
    sys.modules[name] = module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = path
    # Triton reads each function's text through `inspect`. It must get the text that is executed.
    linecache.cache[path] = (len(source.text), None, [f"{line}\n" for line in source.lines], path)
    try:
        with _extend_import_path(root), contextlib.redirect_stdout(sys.stderr), knobs.scope():
            knobs.interpret = False  # even if the file sets TRITON_INTERPRET
            exec(compile(source.text, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        location = locate_exception(error, source)
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            with locate_errors(location or source.get_location(1)):
                raise build_missing_package_error(error.name) from None
        hint = (
            None
            if isinstance(error, ImportError | SyntaxError | NameError)
            else 'Move code that needs a GPU or command-line arguments under `if __name__ == "__main__":`.'
        )
        raise Error(
            f"importing {source.name} raised {type(error).__name__}: {error}", location, hint
        ) from error
    finally:
        linecache.cache.pop(path, None)
    return module


@contextlib.contextmanager
def _extend_import_path(root: Path) -> Iterator[None]:
    """Make the modules in `root` importable. Then unload them, as another file's can have the same names."""
    is_on_path, previous_names = str(root) in sys.path, set(sys.modules)
    sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            sys.path.remove(str(root))
        for name in () if is_on_path else sys.modules.keys() - previous_names:
            spec = getattr(sys.modules[name], "__spec__", None)
            paths = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
            if any(str(path).startswith(str(root / name.partition(".")[0])) for path in paths):
                del sys.modules[name]
