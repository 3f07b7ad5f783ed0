"""Synthesis of the constants that replace a program's `??` holes."""
