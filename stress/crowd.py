"""Many launches at once, over two repositories that compete for few ports."""

from tests.support.machine import SERVER
from tests.support.waiting import ask


def run(machine, handover, launches, at_once):
    low = int(machine.env["WTRUN_PORT_RANGE"].partition("-")[0])
    machine.env["WTRUN_PORT_RANGE"] = f"{low}-{low + 3 * at_once - 1}"
    repositories = [machine.repository("one"), machine.repository("two")]
    checkouts = [*repositories, *(repository.worktree("other") for repository in repositories)]
    command = [*SERVER, "fd"] if handover == "inherit" else SERVER
    for done in range(0, launches, at_once):
        wanted = [(checkouts[n % 4], f"s{n // 4}") for n in range(min(at_once, launches - done))]
        fronts = [checkout.start("wtrun", name, "-d", "--", *command) for checkout, name in wanted]
        assert {front.finish() for front in fronts} == {0}, [front.err.text for front in fronts]
        records = [record for repository in repositories for record in repository.ps()]
        listed = sorted((record["worktree"], record["service"]) for record in records)
        assert listed == sorted((str(checkout.path), name) for checkout, name in wanted), "a record was lost"
        assert len({record["port"] for record in records}) == len(wanted), "two services share a port"
        for record in records:
            assert ask(record["url"])["pid"] == record["pid"], f"another process answers for {record}"
        for repository in repositories:
            repository.wtrun("down", "--all")
        machine.until_empty()
        machine.release_ended()
    return f"{launches} launches, {at_once} at a time"
