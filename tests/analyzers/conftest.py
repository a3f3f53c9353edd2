import pytest

from tests.support import objects
from tests.support.findings import SIZE
from tests.support.requirements import real


@pytest.fixture(scope="module")
def severe():
    return objects.load(real("colitis", 4, mayo="3")[1], SIZE)


@pytest.fixture(scope="module")
def healthy():
    return objects.load(real("findings", 1, finding="cecum")[0], SIZE)
