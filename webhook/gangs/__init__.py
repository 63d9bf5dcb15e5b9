"""What a pod asks for, and which pods start together."""
