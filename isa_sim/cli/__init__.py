"""The `isa-sim` command."""
