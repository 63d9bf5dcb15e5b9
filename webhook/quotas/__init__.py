"""Limits that are not the scheduler's own: ResourceQuota and Kueue."""
