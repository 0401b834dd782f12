"""`init`, then `up -d` in two worktrees of real projects, with no edit between."""

import json
import os
import re
import sqlite3
import tomllib
from contextlib import closing

import pytest

from tests.support import ports
from tests.support.machine import PYTHON, need
from tests.support.node import link_packages
from tests.support.waiting import ask, fetch

BOTH_HANDOVERS = pytest.mark.parametrize("handover", ["intercept", "lease"], indirect=True)


def init_and_branch(main):
    main.wtrun("init")
    main.commit()
    return main.worktree("cart")


def up(checkout):
    return {record["service"]: record for record in checkout.json("up", "-d")["services"]}


def generate_vite_app(machine, path):
    link_packages(machine.folder)
    generator = machine.folder / "node_modules/.bin/create-vite"
    machine.checkout(".").run(generator, path, "--template", "vanilla", "--no-interactive")


@BOTH_HANDOVERS
def test_a_fresh_vite_app(machine, handover):
    generate_vite_app(machine, "app")
    main = machine.repository("app")
    cart = init_and_branch(main)
    cart.write("public/mark.txt", "cart")
    main.write("public/mark.txt", "main")
    assert fetch(up(main)["web"]["url"], "/mark.txt") == "main"
    web = up(cart)["web"]
    assert fetch(web["url"], "/mark.txt") == "cart"
    assert (web["handover"], web["ownPort"]) == (handover, 5173)


@BOTH_HANDOVERS
def test_a_fresh_django_project(machine, handover):
    main = machine.repository("site", {".gitignore": "db.sqlite3\n"})
    main.run(PYTHON, "-m", "django", "startproject", "config", ".")
    cart = init_and_branch(main)
    urls = [up(checkout)["web"]["url"] for checkout in (main, cart)]
    assert urls[0] != urls[1]
    assert all("csrfmiddlewaretoken" in fetch(url, "/admin/login/") for url in urls)
    for checkout in (main, cart):
        with closing(sqlite3.connect(checkout.path / "db.sqlite3")) as database:
            assert database.execute("SELECT count(*) FROM auth_user").fetchone() == (0,)


@BOTH_HANDOVERS
def test_an_npm_workspace_with_an_api_and_a_frontend(machine, handover):
    own = ports.fixed_port()
    generate_vite_app(machine, "shop/apps/web")
    # Only intercept routes a fixed address; under lease the app has to read the variable.
    target = "" if handover == "intercept" else "process.env.API_URL || "
    files = {
        "package.json": json.dumps(
            {"workspaces": ["apps/*"], "scripts": {"dev": "npm run dev --workspaces"}}
        ),
        "apps/api/package.json": json.dumps({"name": "api", "scripts": {"dev": "node server.js"}}),
        "apps/api/server.js": f"""
            const app = require("express")();
            app.get("/api/where", (_, response) => response.json(process.cwd()));
            app.listen(process.env.PORT || {own});
        """,
        "apps/web/vite.config.js": f"""
            export default {{ server: {{ proxy: {{ "/api": {target}"http://localhost:{own}" }} }} }};
        """,
    }
    main = machine.repository("shop", files)
    cart = init_and_branch(main)
    services = tomllib.loads((main.path / "wtrun.toml").read_text())["services"]
    assert (services["api"]["port"], services["web"]["needs"]) == (own, ["api"])
    frontends = {checkout: up(checkout)["web"] for checkout in (main, cart)}
    for checkout, web in frontends.items():
        assert ask(web["url"], "/api/where") == str(checkout.path / "apps/api")


def test_named_urls_keep_cookies_apart_in_chromium(machine):
    """One profile logs in to main's app, then visits cart's: by number as a control, and by name."""
    chromium = need("chromium")
    app = """
        import http.server, os, urllib.parse

        class Page(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                onward = urllib.parse.unquote(self.path.partition("?")[2])
                body = f"<p>[{self.headers.get('Cookie', '')}]</p>".encode()
                self.send_response(302 if onward else 200)
                if onward:
                    self.send_header("Set-Cookie", f"session={os.environ['WTRUN_WORKTREE']}")
                    self.send_header("Location", onward)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(body)

        http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
    """
    main = machine.repository(files={"app.py": app, "Procfile": "web: python app.py\n"})
    cart = init_and_branch(main)
    first, second = up(main)["web"], up(cart)["web"]
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--dump-dom",
    ]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--incognito",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE 127.0.0.1"]

    def cookies_seen(login, then):
        page = main.run(
            chromium, *flags, f"--user-data-dir={machine.folder}/profile", f"{login}/?{then}/"
        ).stdout
        return re.search(r"\[(.*)\]", page)[1]

    assert cookies_seen(first["url"], second["url"]) == "session=main"
    assert cookies_seen(first["namedUrl"], first["namedUrl"]) == "session=main"
    assert cookies_seen(first["namedUrl"], second["namedUrl"]) == ""
