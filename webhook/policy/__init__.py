"""What the labels of a workload and of its namespace ask for."""
