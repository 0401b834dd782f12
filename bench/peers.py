"""Setting up the peers that run a daemon: a temporary home, high ports, and no change to the machine."""

from contextlib import contextmanager

from tests.support.ports import fixed_port


@contextmanager
def portless(checkout):
    settings = {
        "PORT": fixed_port(),
        "HTTPS": 0,
        "SYNC_HOSTS": 0,
        "STATE_DIR": checkout.machine.folder / "portless",
    }
    checkout.machine.env |= {f"PORTLESS_{key}": str(value) for key, value in settings.items()}
    checkout.run("portless", "proxy", "start", "--no-tls")
    try:
        yield
    finally:
        checkout.run("portless", "proxy", "stop")


@contextmanager
def devlanes(checkout, program):
    checkout.machine.env |= {
        "DEVLANES_NO_UPDATE_CHECK": "1",
        "DEVLANES_HOME": str(checkout.machine.folder / "dl"),
    }
    settings = {"proxy.http_port": fixed_port(), "proxy.https_port": fixed_port(), "updates.check": "false"}
    for key, value in {**settings, "daemon.exit_when_idle": "false"}.items():
        checkout.run("devlanes", "config", "set", key, value)
    checkout.commit(
        {"devlanes.yaml": f"project: shop\nservices:\n  api:\n    run: {program} ${{{{ self.port }}}}\n"}
    )
    checkout.run("devlanes", "daemon", "start")
    try:
        yield
    finally:
        checkout.run("devlanes", "daemon", "stop", "--yes")
