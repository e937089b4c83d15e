"""The failures that commands report in one message, without a traceback."""


class InputError(ValueError):
    """A flag or a file is wrong, and the message says how to mend it. Exit code 2."""


class RunError(RuntimeError):
    """Work could not go on, for a cause that the message names. Exit code 1."""
