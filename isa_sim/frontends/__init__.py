"""Front ends, which translate source files into the assembly text of a dialect."""
