"""All Kubernetes I/O: the API client and the watched view."""
