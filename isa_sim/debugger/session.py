"""The debugging session that `Program.debug` returns."""

from isa_sim.debugger.commands import CommandInterpreter
from isa_sim.debugger.run_controller import RunController
from isa_sim.support.errors import escape_control_characters


class Session(RunController):
    """A paused run, controlled through methods or through the commands of `isa-sim debug`."""

    def execute(self, command: str) -> str:
        """Execute one debugger command.

        Args:
            command: The command line, as typed at the prompt.

        Returns:
            The text that the prompt would print.

        Raises:
            Error: If `command` is invalid.
        """
        return escape_control_characters("\n".join(CommandInterpreter(self).execute_command(command)))
