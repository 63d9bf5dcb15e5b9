"""The PodGroups that a stored workload wants."""
