"""The intermediate representation (IR): a hash-consed graph of exact integer operations."""
