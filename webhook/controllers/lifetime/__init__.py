"""Requeues broken gangs, keeps each job's clock, and stops a job at its time limit. The rules are in `lifetime/`."""
