"""What the leader keeps in step: PodGroups, the quota mirror and certificates."""
