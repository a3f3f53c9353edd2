import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from analyzers.models.folder import ModelChoice  # noqa: E402
from analyzers.request import Request  # noqa: E402
from tests.support import objects  # noqa: E402
from tests.support.console import with_console  # noqa: E402
from tests.support.node import Node  # noqa: E402
from tests.support.postgres import Postgres  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pipeline():
    from analyzers.pipeline import Pipeline

    return Pipeline(ModelChoice())


@pytest.fixture
def analyze(pipeline, tmp_path):
    """The findings for some data sets, as one study."""

    def run(*datasets, **options):
        sources = [objects.source(dataset, tmp_path) for dataset in datasets]
        return pipeline.analyze(Request("1.2.3", sources, **options)).findings

    return run


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def database_url(request):
    """SQLite, unless the test is marked `on_both_databases`."""
    return request.getfixturevalue("postgres").new_database() if getattr(request, "param", "") == "postgresql" else None


@pytest.fixture
def node(tmp_path, database_url):
    node = Node(tmp_path, database_url)
    yield node
    node.close()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def warm_node(request, tmp_path_factory):
    """One for all tests of a module, on each database. They keep apart by using studies and patients of their own."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    node = Node(tmp_path_factory.mktemp("node"), url)
    try:
        yield with_console(node)
    finally:
        node.close()
