import pytest
from gateway import Gateway


@pytest.fixture
def gateway_with(server_uri):
    """Starts gateways before the test server, and stops them after the test."""
    started = []

    def start(*arguments, kind=Gateway, **options):
        started.append(kind(server_uri, *arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.server.stop(0)
