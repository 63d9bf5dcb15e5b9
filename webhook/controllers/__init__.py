"""The controllers. They keep PodGroups, mirrored queues and certificates in sync, and fail crashed TPU pods."""
