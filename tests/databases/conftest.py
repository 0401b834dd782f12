import pytest

from tests.databases import servers


def running(server):
    try:
        with server:
            yield server
    except servers.MissingProgramError as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def postgres():
    yield from running(servers.Postgres())


@pytest.fixture(scope="session")
def mariadb():
    yield from running(servers.MariaDB())


@pytest.fixture
def sqlite():
    yield from running(servers.SQLite())


@pytest.fixture
def redis():
    yield from running(servers.Redis())


@pytest.fixture
def small_redis():
    yield from running(servers.Redis(databases=3))


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def sql(request):
    """Each SQL engine in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mariadb"])
def sql_server(request):
    return request.getfixturevalue(request.param)
