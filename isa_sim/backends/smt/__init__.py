"""Translation of the IR to SMT-LIB, and the z3 interface. Only `solver` imports z3, which is slow to load."""
