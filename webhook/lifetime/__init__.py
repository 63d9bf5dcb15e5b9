"""The rules for a job's life after it has started: when a broken gang is requeued, and when a job's time is up.

Stopping a healthy job destroys work, so every doubt is settled by doing nothing. The rules do no I/O, and are given
the time in seconds since 1970. `controllers/lifetime/` acts on them, and `status` asks them what will happen next.
"""
