"""A site whose configuration is incomplete, run by an operator who approves every plan and purges at once.

The other setups hold Stocktake to a model of what its configuration describes. This one holds it to what the
application can reach, by whatever way: no such file may be lost. Nor may Stocktake be safe by doing nothing: the own
file of each deleted row that a scan saw must go.
"""
