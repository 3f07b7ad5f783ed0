"""The native scheduler of a kernel launch. It calls the interpreter for all arithmetic."""
