"""The machine model of all dialects: registers, memory, steps, control flow and symbolic execution."""
