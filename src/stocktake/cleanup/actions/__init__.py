"""The repairs. An action is one subclass of `base.Action`, and one row in `table`.

The same class proposes, applies and undoes, so the preview and the effect cannot diverge. Unless it says otherwise, an
action counts as removing data: it is proposed only when a person asks, and never approved by `cleanup.auto`.
"""
