"""Serves Volcano's objects, `status` and `check` over REST and MCP. Each call uses the caller's own rights."""
