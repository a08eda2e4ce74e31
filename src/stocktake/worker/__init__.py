"""Runs scheduled scans, cleanup and notifications as Procrastinate jobs.

`loop` is the worker process. It takes jobs, and `runner` runs each in a child process, which can be
killed if it hangs. Between jobs, `upkeep` queues the scans that are due and recovers the jobs of dead workers. Any
number of workers may share a store: they race for each due time and each job, and the store lets one win. The one
that wins a scan offers `pieces` of it to the others.

Every job runs at least once, and may run twice. A worker that has been silent for 15 seconds is taken for dead even
if it is only frozen, so a job must also be safe while its earlier attempt is still running. Plans take a lock for that.
"""
