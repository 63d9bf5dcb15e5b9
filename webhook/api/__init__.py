"""Serves Volcano's jobs, queues and PodGroups over REST and MCP. Each call uses the caller's own Kubernetes rights."""
