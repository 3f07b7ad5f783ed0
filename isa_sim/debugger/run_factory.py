"""Chooses the kind of run for a program."""

from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.wave_run import WaveRun
from isa_sim.loader import LoadedProgram


def create_run(program: LoadedProgram, initial_state: InitialState) -> RecordedRun:
    if program.code.launch:
        from isa_sim.debugger.launch_run import LaunchRun

        return LaunchRun(program, initial_state)
    return WaveRun(program, initial_state)
