"""Analyses built on the verifier: diagnosis, claim inference, equivalence checking and synthesis."""
