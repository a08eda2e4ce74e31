"""Plays one lane of a run."""

import random
from collections import Counter
from dataclasses import dataclass, field

from tests.faults.adoption import TheirTables, migrate_in_peace, strike_migration
from tests.faults.strike import Strike
from tests.faults.unruly.world import UnrulyWorld
from tests.faults.violations import Violation
from tests.faults.world import World, open_world

_STRIKES_BETWEEN_SETTLING = 15  # until then, the recovery from one fault meets the next
_TRIES = 30
_TRIES_TO_REACH = 7


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)  # (kind, moment, setup): how many hit
    checked: Counter = field(default_factory=Counter)
    failure: str | None = None


class NeverHit(Exception):
    pass


class _Player:
    def __init__(self, lane, world, outcome):
        self._lane, self._world, self._outcome = lane, world, outcome
        self._their_tables = None
        self.strikes = []

    def play(self):
        world, cards = self._world, list(enumerate(self._lane.cards))
        for number, card in cards:
            if card.strike is strike_migration:
                self._their_tables = self._play_card(number, card)
        if not self._their_tables:
            self._their_tables = TheirTables(world) if world.setup.adopted else None
            migrate_in_peace(world)
        world.install_witness()
        for number, card in cards:
            if card.strike is not strike_migration:
                self._play_card(number, card)
            if (number + 1) % _STRIKES_BETWEEN_SETTLING == 0:
                world.settle()
        self._outcome.checked += world.finish()
        if self._their_tables:
            self._their_tables.check_rows()

    def _play_card(self, number, card):
        """Play it again until all its faults have hit. A program may finish before the chosen step."""
        lane, unreached = self._lane, []
        for attempt in range(_TRIES):
            dice = random.Random(f"{lane.seed} {lane.number} {number} {attempt}")
            # Another moment must not stand in for one that is never reached, or the run would quietly cover less.
            self.strikes.append(strike := Strike(self._world, dice.choice(unreached or card.moments), dice))
            result = card.strike(strike, card.faults)
            self._outcome.faults.update((kind, moment, lane.setup.name) for kind, moment in strike.hits)
            if len(strike.hits) == card.size:
                return result
            unreached = [] if strike.aim.begun else [*unreached, strike.moment]
            if len(unreached) == _TRIES_TO_REACH:
                raise NeverHit(
                    f"'{strike.moment.name}' is never reached; does the program still pass the step that begins it?"
                )
            self._outcome.checked["strikes that missed, and were repeated"] += 1
            if attempt % 3 == 2 and card.strike is not strike_migration:
                self._world.settle()
        raise NeverHit(f"{[fault.__name__ for fault in card.faults]} did not all hit in {_TRIES} tries")


def play(lane):
    outcome = Outcome()
    with open_world(lane.setup, UnrulyWorld if lane.setup.unruly else World) as world:
        player = _Player(lane, world, outcome)
        try:
            player.play()
        except (Violation, NeverHit) as failure:
            outcome.failure = f"Lane {lane.number} ({lane.setup.name}): {failure}\n{_story(player.strikes)}"
            outcome.failure += f"\n{_last_commands(world)}"
    return outcome


def _story(strikes):
    lines = ["The last strikes, oldest first:"]
    for strike in strikes[-_STRIKES_BETWEEN_SETTLING:]:
        said = strike.process.errors.splitlines()[-3:] if strike.process else []
        lines += [f"  {strike.moment.name}", *(f"    {line[:300]}" for line in strike.story + said)]
    return "\n".join(lines)


def _last_commands(world):
    lines = ["What the last commands said:"]
    for process in world.launcher.recent:
        said = (process.errors or process.output).split()
        lines.append(f"  {' '.join(process.words)} ({process.exit_code}): {' '.join(said)[-300:]}")
    return "\n".join(lines)
