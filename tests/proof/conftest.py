import pytest

from tests.support.machine import ROOT


@pytest.fixture
def example(machine):
    """The example project's main checkout."""
    return machine.repository(copy=ROOT / "examples/shop")
