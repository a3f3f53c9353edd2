from contextlib import closing

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from analyzers.models.folder import ModelChoice  # noqa: E402
from analyzers.request import Request  # noqa: E402
from tests.support import objects  # noqa: E402
from tests.support.node import Node  # noqa: E402
from tests.support.postgres import Postgres  # noqa: E402
from tests.support.warm_nodes import WarmNodes  # noqa: E402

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


@pytest.fixture(scope="session")
def warm_nodes(tmp_path_factory):
    with closing(WarmNodes(lambda: tmp_path_factory.mktemp("node"))) as nodes:
        yield nodes


@pytest.fixture
def running_node(request, warm_nodes, database_url):
    """An empty node with a console, which is already running."""
    return warm_nodes.take(database_url and request.getfixturevalue("postgres"))


@pytest.fixture(scope="module")
def shared_node(warm_nodes):
    """One for all tests of a module. They keep apart by using studies and patients of their own."""
    return warm_nodes.take()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def warm_node(request, warm_nodes):
    """The same, on each database."""
    return warm_nodes.take(request.getfixturevalue("postgres") if request.param == "postgresql" else None)
