"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it, the place and the cause."""
