"""The exception that ends a command."""


class Failure(Exception):
    """Ends the command with a message for the user, and no traceback."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status
