"""Judges what Stocktake has done to the site's tables and files, and brings the model up to date with it."""

from collections import Counter

from tests.faults.model import DANGLING, DRIFT, MISCOUNTED, PHANTOM, STRAY, UNBORN, content_of
from tests.faults.violations import Broken, Violation, require

_DONE = """
SELECT p.id, f.coalesce_key, p.action, u.unit
FROM stocktake.plans p JOIN stocktake.findings f ON f.id = p.finding_id JOIN stocktake.plan_units u ON u.plan_id = p.id
WHERE u.state = 'done'
"""
_REGISTER_PLANS = """
SELECT count(*) FILTER (WHERE status = 'applied'), count(*) FILTER (WHERE status IN ('applied', 'failed'))
FROM stocktake.plans WHERE action = 'register'
"""


class EffectAudit:
    def __init__(self, site, store, volume, model):
        self._site, self._store, self._volume, self._model = site, store, volume, model
        self._seen = set()

    def absorb(self):
        for number, act, old, new in self._site.rows("SELECT id, act, old, new FROM effects ORDER BY id"):
            if number not in self._seen:
                self._seen.add(number)
                self._absorb_write(act, old, new)
                self._model.changed()
        self._absorb_moves()
        self._model.changed()

    def _absorb_write(self, act, old, new):
        model = self._model
        if act == "INSERT calls":
            model.calls += 1
        elif act == "INSERT docs":
            self._repair(STRAY, "register", new["path"])
            model.docs[new["id"]] = new["path"]
        elif act == "DELETE docs":
            self._repair(PHANTOM, "remove_rows", str(old["id"]))
            require(
                old["path"] not in model.quarantined, Broken.FALSE_EFFECT, f"removed {old}, whose file can come back"
            )
            del model.docs[old["id"]]
        elif act == "INSERT births":
            self._repair(UNBORN, "register", new["entity_code"].removeprefix("ITEM-"))
            model.births.add(new["entity_code"])
        elif act == "UPDATE items":
            self._repair(DANGLING, "register", str(new["id"]))
            model.items[new["id"]].shelf = new["shelf_id"]
        elif act == "UPDATE owners":
            self._repair(MISCOUNTED, "recount", str(new["id"]))
            model.item_counts[new["id"]] += new["item_count"] - old["item_count"]
            require(str(new["id"]) not in model.faults()[MISCOUNTED], Broken.FALSE_EFFECT, f"miscounted {new}")
        elif act == "UPDATE catalog":
            self._repair(DRIFT, "recount", "record_count")
            model.stored_tags = new["record_count"]
            require(model.stored_tags == model.tags, Broken.FALSE_EFFECT, f"counted {new} for {model.tags} tags")
        else:
            raise Violation(Broken.FALSE_EFFECT, f"{act}: {old} became {new}")

    def _repair(self, key, action, unit):
        model = self._model
        if unit not in model.faults()[key]:
            broken = Broken.EFFECT_TWICE if model.repairs[key, unit] else Broken.FALSE_EFFECT
            raise Violation(broken, f"{action} ran for {unit}, which is no unit of {key}")
        allowed = action == "recount" or (key, action, unit) in model.approved
        require(allowed, Broken.FALSE_EFFECT, f"nobody approved {action} for {unit} of {key}")
        model.repairs[key, unit] += 1

    def _absorb_moves(self):
        model, (in_place, kept) = self._model, self._volume.survey()
        for path, content in [*in_place.items(), *(entry[1:] for entry in kept)]:
            require(content == content_of(path), Broken.LOST_FILE, f"{path} holds {content!r}")
        known, present = model.files | model.quarantined, {*in_place, *(path for _, path, _ in kept)}
        require(known <= present, Broken.LOST_FILE, f"{sorted(known - present)} are nowhere")
        require(present <= known, Broken.FALSE_EFFECT, f"{sorted(present - known)} came from nowhere")
        strays = model.faults()[STRAY]
        for path in model.files - in_place.keys():
            allowed = (STRAY, "quarantine", path) in model.approved and (path in strays or path in model.contested)
            require(allowed, Broken.FALSE_EFFECT, f"{path} was quarantined, and is no approved stray file")
        for path in model.quarantined & in_place.keys():
            require(path in model.returning | model.contested, Broken.FALSE_EFFECT, f"{path} came back unasked")
        model.files, model.quarantined = set(in_place), present - in_place.keys()

    def check_records(self):
        """With no plan under way, the plans' records and the effects must agree: an undo relies on them."""
        model, done = self._model, self._store.rows(_DONE)
        self._check_quarantine({(plan, unit) for plan, _, action, unit in done if action == "quarantine"})
        claimed = Counter((key, unit) for _, key, action, unit in done if action != "quarantine")
        require(not claimed - model.repairs, Broken.FALSE_RECORD, f"never done: {list(claimed - model.repairs)}")
        require(not model.repairs - claimed, Broken.FALSE_RECORD, f"not recorded: {list(model.repairs - claimed)}")
        [(applied, begun)] = self._store.rows(_REGISTER_PLANS)
        require(model.calls <= begun, Broken.EFFECT_TWICE, f"cleanup.call ran {model.calls} times for {begun} plans")
        require(
            model.calls >= applied, Broken.FALSE_RECORD, f"cleanup.call ran {model.calls} times for {applied} plans"
        )

    def _check_quarantine(self, recorded):
        model, (in_place, kept) = self._model, self._volume.survey()
        doubled = [path for path, copies in Counter([*in_place, *(path for _, path, _ in kept)]).items() if copies > 1]
        require(not doubled, Broken.EFFECT_TWICE, f"{doubled} are in two places")
        needed = model.quarantined.intersection(model.docs.values())
        require(not needed, Broken.LOST_FILE, f"{sorted(needed)} stay in quarantine, though rows refer to them")
        held = {(plan, path) for plan, path, _ in kept}
        require(held <= recorded, Broken.LOST_FILE, f"no undo would restore these (plan, file): {held - recorded}")
        require(recorded <= held, Broken.FALSE_RECORD, f"these (plan, file) are not in quarantine: {recorded - held}")
