"""Differential testing of the emulator against real devices."""
