"""Unmodified dev servers, side by side in two worktrees."""

import json
import signal

import pytest

from tests.support.machine import PYTHON, SERVER, need
from tests.support.node import link_packages
from tests.support.ports import fixed_port
from tests.support.waiting import ask, fetch, until

NODE_SERVER = "require('http').createServer((_, answer) => answer.end(process.cwd())).listen(%s)\n"
ASGI_APP = """
    import os
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": os.getcwd().encode()})
"""
C_SERVER = r"""
    #include <arpa/inet.h>
    #include <stdio.h>
    #include <unistd.h>
    int main(void) {
        struct sockaddr_in address = {AF_INET, htons(PORT)};
        char text[4096];
        int listener = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(listener, (void *)&address, sizeof address) || listen(listener, 8)) return 1;
        for (;;) {
            int client = accept(listener, 0, 0);
            read(client, text, sizeof text);
            dprintf(client, "HTTP/1.0 200 OK\r\n\r\n%s", getcwd(text, sizeof text));
            close(client);
        }
    }
"""


def package(script):
    return json.dumps({"name": "app", "private": True, "scripts": {"dev": script}})


def run_side_by_side(main, *command, handover, path="/"):
    checkouts = [main, main.worktree("feature/cart")]
    fronts = []
    for checkout in checkouts:
        checkout.write("where.txt", str(checkout.path))
        fronts.append(checkout.start("wtrun", "web", "--", *command))
        fronts[-1].url()

    for checkout, front in zip(checkouts, fronts, strict=True):
        assert str(checkout.path) in fetch(front.url(), path)
        assert checkout.service("web")["handover"] == handover
    assert fetch(fronts[0].url(), path) != fetch(fronts[1].url(), path)

    for front in fronts:
        front.terminate()
        front.finish()
    assert main.ps() == []
    main.machine.until_empty()


def test_vite_through_npm(machine, handover):
    link_packages(machine.folder)
    config = f"export default {{ server: {{ port: {fixed_port()} }} }}"
    main = machine.repository(files={"package.json": package("vite"), "vite.config.mjs": config})
    run_side_by_side(main, "npm", "run", "dev", handover=handover, path="/where.txt")


def test_node_with_a_hard_coded_port_through_npm(machine):
    need("npm")
    files = {"package.json": package("node server.js"), "server.js": NODE_SERVER % fixed_port()}
    run_side_by_side(machine.repository(files=files), "npm", "run", "dev", handover="intercept")


def test_a_hard_coded_port_under_lease_works_once_and_then_names_the_remedy(machine):
    need("npm")
    machine.use_handover("lease")
    files = {"package.json": package("node server.js"), "server.js": NODE_SERVER % fixed_port()}
    main = machine.repository(files=files)
    assert fetch(main.launch("api", "npm", "run", "dev")["url"]) == str(main.path)

    second = main.worktree("cart").wtrun("api", "-d", "--", "npm", "run", "dev", status=1)
    assert "$PORT" in second.stderr and "{port}" in second.stderr


@pytest.mark.parametrize("kind", ["intercept", "lease"])
def test_django_runserver(machine, kind):
    machine.use_handover(kind)
    main = machine.repository()
    main.run(PYTHON, "-m", "django", "startproject", "site_", ".")
    view = "path('', lambda _: HttpResponse(os.getcwd()))"
    imports = "import os\nfrom django.http import HttpResponse\nfrom django.urls import path\n"
    main.commit({"site_/urls.py": f"{imports}urlpatterns = [{view}]\n"})
    address = [] if kind == "intercept" else ["{port}"]
    run_side_by_side(main, PYTHON, "manage.py", "runserver", *address, handover=kind)


@pytest.mark.parametrize(
    ("flags", "kind"),
    [(["--reload"], "intercept"), (["--reload", "--port", "{port}"], "lease"), (["--fd", "{fd}"], "inherit")],
)
def test_uvicorn(machine, flags, kind):
    machine.use_handover("lease" if kind == "lease" else "auto")
    main = machine.repository(files={"app.py": ASGI_APP})
    run_side_by_side(main, "uvicorn", "app:app", *flags, handover=kind)


def test_uvicorn_reloads_on_the_same_port_and_is_then_not_stale(machine):
    main = machine.repository(files={"app.py": ASGI_APP})
    url = main.launch("api", "uvicorn", "app:app", "--reload")["url"]
    first = main.service("api")

    def edit_until_noticed():  # An edit made before the reloader's first scan goes unnoticed.
        main.write("app.py", ASGI_APP.replace("os.getcwd()", '"edited"'))
        return "Reloading" in main.wtrun("logs", "api").stdout

    until(edit_until_noticed)
    until(lambda: fetch(url) == "edited")
    until(lambda: main.service("api")["stale"] is False and main.service("api")["state"] == "ready")
    assert main.service("api")["pid"] == first["pid"]


def test_a_static_binary(machine):
    main = machine.repository(files={"server.c": C_SERVER})
    binary = machine.folder / "server"
    main.run(need("gcc"), "-static", "-w", f"-DPORT={fixed_port()}", "-o", binary, "server.c")
    run_side_by_side(main, binary, handover="intercept")


@pytest.mark.parametrize("kind", ["intercept", "lease"])
def test_a_vite_proxy_reaches_its_own_api_while_a_stranger_holds_the_port(machine, kind):
    link_packages(machine.folder)
    machine.use_handover(kind)
    api_port = fixed_port()
    target = f"'http://localhost:{api_port}'" if kind == "intercept" else "process.env.API_URL"
    config = f"export default {{ server: {{ port: {fixed_port()}, proxy: {{ '/api': {target} }} }} }}"
    main = machine.repository(files={"package.json": package("vite"), "vite.config.mjs": config})
    stranger = machine.checkout("elsewhere").start(*SERVER, api_port)
    until(lambda: fetch(f"http://127.0.0.1:{api_port}"))

    for checkout in (main, main.worktree("cart")):
        checkout.launch("api", *SERVER, *([api_port] if kind == "intercept" else []))
        web = checkout.launch("web", "npm", "run", "dev")
        assert ask(web["url"], "/api")["cwd"] == str(checkout.path)

    main.wtrun("down", "--all")
    assert stranger.poll() is None
    stranger.send_signal(signal.SIGTERM)
