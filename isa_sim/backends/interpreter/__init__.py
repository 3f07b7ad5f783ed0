"""The bytecode interpreter."""
