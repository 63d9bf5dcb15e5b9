"""From an object and a view of the cluster to a verdict and the object to store."""
