"""The error that a user can mend."""


class InputError(ValueError):
    """A mistake in the input. It is a `ValueError`, and its message names the file, the place, the cause and the cure.

    A command prints the same message, and exits with status 2.
    """
