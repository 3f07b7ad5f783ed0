"""Loads and validates the YAML instruction specs, and resolves mnemonics to instruction forms."""
