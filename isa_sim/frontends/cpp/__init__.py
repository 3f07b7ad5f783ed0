"""Static analysis of the C++ around inline asm statements."""
