"""`gangkeeper audit`: what `enforce` would change or refuse, if today's objects were created again."""
