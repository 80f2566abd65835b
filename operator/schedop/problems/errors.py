"""The errors that end a command with a message instead of a traceback."""


class InputError(Exception):
    """Input that cannot be used at all. Each argument is one line for the user."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class ControlPlaneError(Exception):
    """A Kubernetes program cannot be had, or cannot run. The message is for the user."""
