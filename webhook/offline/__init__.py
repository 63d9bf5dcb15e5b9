"""`gangkeeper check`: the webhook's answer, from files."""
