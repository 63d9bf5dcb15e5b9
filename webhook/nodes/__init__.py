"""Whether a job could ever be placed, if every node were empty and healthy.

Leaving out something that narrows the choice of nodes only loses a finding. Leaving out something that widens the
choice makes a wrong finding. So every doubt here is settled in favour of the job.
"""
