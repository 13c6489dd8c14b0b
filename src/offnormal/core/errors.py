"""The error that a user can mend."""


class InputError(ValueError):
    """A user's mistake. The message names the file, the place, the cause and the cure; commands exit with 2."""
