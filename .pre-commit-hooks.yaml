- id: gangkeeper-check
  name: gangkeeper check
  description: Refuse training jobs that could never be scheduled, and say how to fix them.
  language: python
  entry: gangkeeper check
  # It checks whole folders, because a change to a queue can break a job whose own file did not change.
  args: [.]
  pass_filenames: false
  # pre-commit hides the output of a hook that passes, and with it the warnings and the notes on what was skipped.
  verbose: true
  types_or: [yaml, json]
