"""Works out why a workload is Pending, for `gangkeeper status`, the API and Events."""
