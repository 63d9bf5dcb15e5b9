"""All Kubernetes I/O: the API client, and the cache that watches keep up to date."""
