"""Finds mismatches. There is one module or folder for each family of conditions, and none of them can write.

`planning` asks each family for its checks. That reads no rows, and raises for a wrong option. `schedule` runs
the checks on a few threads. Each returns an `Outcome`: its findings, its figures, which units it covered, and what it
wants remembered. `report` turns their sum into a `Report`, which a scan commits in one transaction.
Where a run has other workers as `helpers`, some outcomes come from them, through `handover`.

A source that cannot be read in full raises `Unreadable`. That makes its scope `unverifiable` and spares the others.
Only what a check says it covered can be resolved, so neither a failure nor a pending row ever passes for a repair.

The site goes on writing meanwhile, often a row first and its file or its points a moment later. So a check looks twice,
and reports only what was wrong in the same way both times. In a scan, a row that is not yet in its issue gets
`scan.settle` between the looks.
"""
