"""What a policy means for one workload: its gangs, their groups and its TPU splits."""
