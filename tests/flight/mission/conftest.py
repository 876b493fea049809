import pytest

from orelight_ground.mission.packets import DEFAULT_APID
from orelight_ground.mission.xtce import xtce
from tests.flight.mission.ground import Database


@pytest.fixture(scope="session")
def database():
    return Database(xtce(DEFAULT_APID))
