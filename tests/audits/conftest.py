import pytest

from tests.audits.support import Project


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("parser"))


@pytest.fixture
def parser(built):
    """A project that no audit has fuzzed. Tests share its builds, so they leave its source as it is."""
    built.forget()
    return built
