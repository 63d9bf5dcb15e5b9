"""Volcano's jobs, queues and PodGroups over REST and MCP, with each caller's own rights."""
