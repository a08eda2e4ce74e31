"""The unruly site's audit can fail: each test does what a wrong Stocktake would, and sees it caught."""

from random import Random

import pytest

from tests.faults.adoption import migrate_in_peace
from tests.faults.model import content_of
from tests.faults.setups import SETUPS
from tests.faults.unruly import operator
from tests.faults.unruly.world import UnrulyWorld
from tests.faults.violations import Broken, caught
from tests.faults.volume import QUARANTINE
from tests.faults.world import open_world

pytestmark = pytest.mark.slow


@pytest.fixture
def world():
    with open_world(next(setup for setup in SETUPS if setup.unruly), UnrulyWorld) as world:
        migrate_in_peace(world)
        yield world


def named_in_a_draft(world):
    operator.scan(world)
    path = world.application.delete_doc(Random(1))
    world.application.name_elsewhere(path, Random(1), ["draft"])
    return path


def test_a_stocktake_that_ignored_drafts_would_be_caught(world):
    named_in_a_draft(world)
    with (world.folder / "stocktake.toml").open("a") as configuration:
        configuration.write("[mentions]\nskip = ['app.drafts']\n")
    with caught(Broken.FALSE_EFFECT):
        world.clean_up()


def test_a_lost_file_is_excused_only_by_the_flag(world):
    world.volume.remove(path := named_in_a_draft(world))
    with caught(Broken.LOST_FILE):
        world.audit.check()
    world.audit.forfeited.add(path)
    world.audit.check_at_rest()


def test_removing_a_file_that_the_database_never_names(world):
    world.application.add_invoice(Random(1))
    operator.scan(world)
    world.run("plans propose stray_file:docs --action quarantine --match invoices/* --by operator")
    with caught(Broken.FALSE_EFFECT):
        world.clean_up()


def test_keeping_the_file_of_a_deleted_row(world):
    operator.scan(world)
    world.application.delete_doc(Random(1))
    with caught(Broken.KEPT_FILE):
        world.audit.check_cleaned_up()
    world.settle()


def test_removing_a_row_that_is_in_use(world):
    world.application.use_media(world.application.add_media(Random(1)), Random(1))
    world.site.rows("DELETE FROM app.media")
    with caught(Broken.LOST_ROW):
        world.audit.check()


def test_half_a_file_in_place_or_left_in_the_quarantine(world):
    (incoming := world.volume.files / QUARANTINE / "1-token" / QUARANTINE / "incoming").mkdir(parents=True)
    (incoming / "0.part").touch()
    with caught(Broken.HALF_FILE):
        world.audit.check_at_rest()
    path = min(world.application.docs)
    world.volume.write(path, content_of(path)[:5])
    with caught(Broken.HALF_FILE):
        world.audit.check()
