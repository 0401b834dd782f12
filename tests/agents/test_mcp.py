"""`wtrun mcp`, through the SDK's own client."""

import json

import anyio
from mcp import Client, StdioServerParameters

from tests.support.machine import PYTHON, SERVER_LINE
from tests.support.waiting import ask, until, until_gone
from wtrun.onboarding.mcp_server import MAX_REPLY


def converse(machine, conversation):
    """The server starts outside any repository, so only each call's path can say where to act."""

    async def main():
        server = StdioServerParameters(command="wtrun", args=["mcp"], env=machine.env, cwd=machine.folder)
        async with Client(server) as client:

            async def call(tool, checkout, fails=False, **arguments):
                result = await client.call_tool(tool, {"worktree": str(checkout.path), **arguments})
                text = result.content[0].text
                assert result.is_error == fails, text
                assert len(text) <= MAX_REPLY
                return text

            await conversation(client, call)

    anyio.run(main)


def test_an_agents_round_in_one_of_two_worktrees(machine, stack):
    with (stack.path / "wtrun.toml").open("a") as toml:
        toml.write('[gates.unit]\ncommand = "test -f done"\n')
    stack.commit({"wtrun/__init__.py": "raise SystemExit('this is not the real one')"})
    mains, cart = stack.launch("api"), stack.worktree("cart")

    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == {
            "list",
            "who",
            "up",
            "down",
            "restart",
            "logs",
            "plan",
            "check",
        }
        assert all("worktree" in tool.input_schema["required"] for tool in tools)
        (api,) = json.loads(await call("up", cart))["services"]
        assert ask(api["url"])["cwd"] == str(cart.path)
        listed = json.loads(await call("list", cart))["services"]
        assert [record["url"] for record in listed] == [api["url"], mains["url"]]
        assert str(cart.path) in await call("who", stack, address=api["port"])
        (again,) = json.loads(await call("restart", cart, services=["api"]))["services"]
        assert (again["url"], again["pid"] == api["pid"]) == (api["url"], False)
        cart.write("change", "")
        assert "unit" in await call("plan", cart)
        assert "unit" in await call("check", cart, fails=True)
        cart.write("done", "")
        assert "pass" in await call("check", cart, gates=["unit"])
        assert "stopped api" in await call("down", cart)
        assert "not wtrun's" in await call("who", cart, address=api["url"])

    converse(machine, conversation)
    assert [record["pid"] for record in stack.ps()] == [mains["pid"]]


def test_replies_are_bounded_and_services_outlive_the_server(machine):
    toml = f"""
        services.api.command = "seq 200000; printf '\\\\033[31mlast\\\\n'; exec {SERVER_LINE}"
        gates.loud.command = "seq 300000; false"
    """
    shop = machine.repository(files={"wtrun.toml": toml})

    async def conversation(_, call):
        await call("up", shop)
        assert "\n200000\nlast" in (await call("logs", shop, services=["api"], lines=10**6)).replace("\r", "")
        assert len((await call("logs", shop, services=["api"], lines=3)).splitlines()) == 3
        assert "300000" in await call("check", shop, gates=["loud"], fails=True)

    converse(machine, conversation)
    assert ask(shop.service("api")["url"])


def test_bad_arguments_are_errors_and_never_options(machine, stack):
    api = stack.launch("api")

    async def conversation(client, call):
        assert (await client.call_tool("list", {"worktree": "shop"})).is_error
        await call("down", stack, services=["--all"], fails=True)
        await call("up", stack, services=["--", "touch", "ran"], fails=True)
        await call("up", stack, use={"api": "\0"}, fails=True)
        await call("who", stack, address="--help", fails=True)
        assert "nearest is api" in await call("up", stack, services=["apu"], fails=True)

    converse(machine, conversation)
    assert stack.service("api")["pid"] == api["pid"]


def test_a_cancelled_call_ends_its_command(machine):
    shop = machine.repository(
        files={"wtrun.toml": 'gates.slow.command = "echo $$ > p; mv p pid; exec sleep 300"'}
    )

    async def conversation(_, call):
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: call("check", shop, gates=["slow"]))
            await anyio.to_thread.run_sync(until, (shop.path / "pid").exists)
            group.cancel_scope.cancel()
        await anyio.to_thread.run_sync(until_gone, int((shop.path / "pid").read_text()))

    converse(machine, conversation)


def test_without_the_sdk_it_names_the_extra(shop):
    script = "import sys; sys.modules['mcp'] = None; from wtrun.cli.main import main; main()"
    assert "wtrun[mcp]" in shop.run(PYTHON, "-c", script, "mcp", status=2).stderr
