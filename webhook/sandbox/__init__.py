"""A real Kubernetes control plane on loopback, with the chart installed: for the demo and for the tests."""
