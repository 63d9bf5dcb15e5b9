"""The ways in which talking to a cluster can fail."""


class NoCluster(Exception):
    """There is no usable kubeconfig, and this is not a pod."""


class ApiError(Exception):
    """A request that failed. `status` is the HTTP code, or 0 if the API server did not answer.

    A status of 404 always comes from the API server itself, so it proves that the object does not exist.
    """

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotServed(ApiError):
    """The API server says that it does not serve the kind, which means that its CRD is not installed."""
