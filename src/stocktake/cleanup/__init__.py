"""Repairs. A plan is an action with a list of units: a person approves it, a worker applies it, a scan judges it.

    pending -> approved -> applied, skipped or failed -> undone
       |          |
       +----------+-> rejected or superseded

`workflow` reacts to an issue's events, `propose` makes a plan, `plans` takes people's decisions, and `execute`
applies and undoes. What an action does, and whether it removes data, is said by its class in `actions`.
`context` lets an action run only in the database that its plan was made for.

A removal takes only what a scan saw a row give up, or what a person names with a glob. Whatever was asked for,
`detect.files.keep` says which files stay. It is asked when a plan is made, applied and purged, with the facts that
`safeguards` gathers.

A worker may be killed at any point. So the `journal` commits each batch's intent, with what an undo needs, before the
effect, and the next worker finds out what became of it. One lock covers all plans of an issue, so two workers never
act on the same units. A person's rejection or undo takes the plan's row lock, as each intent does, so it either comes
before a batch or sees that the batch has begun. The site itself is never locked out: each unit is checked again just
before it is acted on, and skipped if it has changed.
"""
