import json
import random
import tomllib

import pytest

from tests.support.machine import SERVER_LINE
from wtrun.onboarding import inspection, rendering
from wtrun.project import config
from wtrun.project.worktree import discover


def package(scripts, *dependencies, **fields):
    return json.dumps({"scripts": scripts, "dependencies": dict.fromkeys(dependencies, "*"), **fields})


@pytest.fixture
def inspect(machine):
    """The config and the report that init gives for a repository of these files."""

    def run(files):
        report = machine.repository(files=files).json("init")
        assert (machine.folder / "shop/wtrun.toml").read_text() == report["toml"]
        return tomllib.loads(report["toml"]), report

    return run


def sharing(report):
    return {resource["name"]: (resource["sharing"], resource["source"]) for resource in report["resources"]}


def test_a_pnpm_workspace(inspect):
    api = {"dev": "tsx watch src/main.ts", "worker": "node w.js", "dev:worker": "tsx w.ts", "test": "vitest"}
    toml, report = inspect(
        {
            "package.json": package({"dev": "turbo dev", "lint": "turbo lint", "e2e": "playwright test"}),
            "pnpm-workspace.yaml": "packages:\n  - 'apps/*'\n  - packages/**\n  - '!apps/old'\n",
            "apps/api/package.json": package(api | {"build:worker": "tsc"}, "@shop/db", "prisma", name="api"),
            "apps/api/src/main.ts": "const port = Number(process.env.PORT ?? 4000);\napp.listen(port);",
            "apps/api/.env": "DATABASE_URL=postgres://localhost/shop\nREDIS_URL=redis://localhost\n",
            "apps/api/prisma/migrations/1_init/migration.sql": "",
            "apps/web/package.json": package({"dev": "next dev -p 3100", "lint": "eslint"}, name="web"),
            "apps/web/.env.local": "NEXT_PUBLIC_API=http://localhost:4000/v1\n",
            "apps/old/package.json": package({"dev": "vite"}),
            "packages/db/package.json": package({"dev": "tsc --watch"}, "@shop/util", name="@shop/db"),
            "packages/util/package.json": package({"build": "tsc"}, name="@shop/util"),
        }
    )
    in_api = {"cwd": "apps/api", "paths": ["apps/api", "packages/db", "packages/util"]}
    assert toml["services"] == {
        "api": {"command": "pnpm run dev", "port": 4000, **in_api},
        "api-worker": {"command": "pnpm run dev:worker", "worker": True, **in_api},
        "web": {"command": "pnpm run dev", "cwd": "apps/web", "port": 3100, "needs": ["api"]},
        "db": {
            "command": "pnpm run dev",
            "cwd": "packages/db",
            "listens": False,
            "paths": ["packages/db", "packages/util"],
        },
    }
    assert toml["database"] == {
        "migrations": "apps/api/prisma/migrations",
        "migrate": "cd ./apps/api && pnpm exec prisma migrate deploy",
    }
    assert toml["gates"] == {
        "lint": {"command": "pnpm run lint"},
        "api-test": {"command": "pnpm run test", "cwd": "apps/api", "env": {"CI": "true"}},
        "e2e": {"command": "pnpm run e2e", "needs": ["web"]},
    }
    assert sharing(report)["postgresql in DATABASE_URL"] == ("isolate", "apps/api/.env")
    assert sharing(report)["service api"] == ("conditional", "apps/api/package.json")


def test_scripts_run_side_by_side_become_services(inspect):
    scripts = {"dev": 'concurrently "npm:dev:*"', "dev:api": "nodemon api.js", "dev:web": "vite"}
    scripts["test"] = 'echo "Error: no test specified" && exit 1'
    vite = "export default { preview: { port: 9 }, server: { port: 5180, proxy: 'http://127.0.0.1:3001' } }"
    toml, _ = inspect(
        {"package.json": package(scripts), "api.js": "app.listen(3001)", "vite.config.ts": vite}
    )
    assert toml == {
        "services": {
            "api": {"command": "npm run dev:api", "port": 3001},
            "web": {"command": "npm run dev:web -- --port {port}", "port": 5180, "needs": ["api"]},
        }
    }


@pytest.mark.parametrize(
    ("dev", "is_split"),
    [
        ('concurrently -k -n "a,b" -c red,blue \'npm run api\' "yarn client"', True),
        ("concurrently npm:api npm:client", True),
        ("npm-run-all --parallel api client", True),
        ("npm run api & npm run client", True),
        ('concurrently "npm:api" "vite"', False),
    ],
)
def test_a_script_is_split_only_if_nothing_is_lost(inspect, dev, is_split):
    toml, report = inspect(
        {"package.json": package({"dev": dev, "api": "PORT=4000 node .", "client": "vite"})}
    )
    assert list(toml["services"]) == (["api", "client"] if is_split else ["web"])
    assert any("several programs" in line for line in report["unknown"]) != is_split


def test_a_top_package_adds_only_what_is_its_own(inspect):
    scripts = {"dev": "run-p dev:api dev:css", "dev:api": "npm run dev -w api", "dev:css": "sass --watch a"}
    toml, _ = inspect(
        {
            "package.json": package(scripts | {"worker": "node worker.js"}, workspaces=["api"]),
            "api/package.json": package({"dev": "npm run serve", "serve": "PORT=4000 node ."}),
        }
    )
    assert toml["services"] == {
        "api": {"command": "npm run serve", "cwd": "api", "port": 4000},
        "css": {"command": "npm run dev:css", "listens": False},
        "worker": {"command": "npm run worker", "worker": True},
    }


@pytest.mark.parametrize(("file", "added"), [("Procfile", ["admin"]), ("Procfile.dev", [])])
def test_what_a_procfile_starts_is_not_declared_twice(inspect, file, added):
    files = {f"apps/{name}/package.json": package({"dev": "vite"}) for name in ("site", "admin")}
    toml, _ = inspect(files | {file: "web: npm run dev -w @shop/site\n"})
    assert list(toml["services"]) == ["web", *added]


def test_rails_with_a_procfile_and_compose(inspect):
    compose = """
        x-base: &base {image: "postgres:16"}
        services:
          db: {<<: *base, ports: ["${DB_PORT:-5432}:5432"]}
          mail: {image: axllent/mailpit, ports: [{published: 8025, target: 8025}]}
          app: {build: ., ports: !reset []}
          odd: {image: acme/odd}
    """
    toml, report = inspect(
        {
            "config/application.rb": "class Application < Rails::Application; end",
            "config/database.yml": "development:\n  adapter: postgresql\n  url: <%= ENV['DATABASE_URL'] %>\n",
            "db/migrate/1_create.rb": "",
            "Gemfile": "gem 'rails'\ngem \"sidekiq\"\ngem 'rspec-rails'\n",
            "Procfile.dev": "web: bin/rails server\ncss: yarn css --watch\njobs: sidekiq\nrelease: rake x\n",
            ".env": "DATABASE_URL=postgres://localhost/shop\nAWS_BUCKET=b\nMONGO_URL=mongodb://localhost/a\n",
            "compose.yaml": compose,
        }
    )
    assert toml["services"] == {
        "web": {"command": "bin/rails server", "port": 3000},
        "css": {"command": "yarn css --watch", "listens": False},
        "jobs": {"command": "sidekiq", "worker": True},
    }
    assert toml["database"] == {"migrations": "db/migrate", "migrate": "bin/rails db:migrate"}
    assert toml["gates"] == {"test": {"command": "bundle exec rspec", "fresh_db": True}}
    found = sharing(report)
    assert found["container db on port 5432"] == ("conditional", "compose.yaml")
    assert found["container mail on port 8025"] == ("shareable", "compose.yaml")
    assert found["container app"] == ("isolate", "compose.yaml")
    assert found["file storage in AWS_BUCKET"] == ("conditional", ".env")
    assert all(any(word in line for line in report["unknown"]) for word in ("odd", "release", "MONGO_URL"))


def test_a_database_that_is_fixed_in_code_is_never_migrated(inspect):
    toml, report = inspect(
        {
            "backend/manage.py": "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site.settings.dev')",
            "backend/site/settings/dev.py": "from .base import *",
            "backend/site/settings/base.py": "DATABASES = {'default': {'NAME': 'shop'}}",
            "backend/site/celery.py": "",
            "backend/uv.lock": "",
            ".env": "DATABASE_URL=postgres://localhost/other\n",
            "backend/orders/migrations/__init__.py": "",
        }
    )
    assert toml["services"]["backend"]["command"] == "uv run python manage.py runserver {port}"
    assert toml["services"]["worker"]["worker"]
    assert "migrate" not in toml.get("database", {})
    assert sharing(report)["database"] == ("isolate", "backend/site/settings/base.py")


@pytest.mark.parametrize(
    ("setting", "is_migrated"),
    [("DB_NAME=shop\nDB_HOST=localhost", False), ("DATABASE_URL=postgres://localhost/shop", True)],
)
@pytest.mark.parametrize(
    "files",
    [
        {"config/application.rb": "Rails::Application", "config/database.yml": "database: shop"},
        {"manage.py": "import django", "settings.py": "DATABASES = {'default': env.db()}"},
    ],
    ids=["rails", "django"],
)
def test_migrate_is_set_only_if_the_app_reads_the_variable_in_env(inspect, files, setting, is_migrated):
    toml, _ = inspect(files | {".env": setting})
    assert ("migrate" in toml.get("database", {})) == is_migrated


def test_what_is_not_the_app_is_skipped(machine):
    vite = package({"dev": "vite"})
    shop = machine.repository(files={"web/package.json": vite, "examples/a/package.json": vite, "go.mod": ""})
    shop.write(".gitignore", "out/\n")
    shop.write("out/package.json", vite)
    shop.worktree("cart", "shop/cart")
    report = (shop / "web").json("init")
    assert (report["path"], report["services"]) == (str(shop.path / "wtrun.toml"), ["web"])
    assert report["unknown"] == ["go.mod: init cannot tell how this is started or tested"]


@pytest.mark.parametrize(
    "line",
    ["API_TOKEN=s3cr3t {}", "{} # --password s3cr3t", "X=postgres://a:s3cr3t@localhost/x {}", "X=s3cr3t {}"],
)
def test_no_secret_is_copied_and_the_services_still_start(machine, line):
    files = {
        "Procfile": f"web: {line.format(SERVER_LINE)}\n",
        "package.json": package({"test": "KEY=s3cr3t jest"}),
        "compose.yml": 'services:\n  db:\n    image: postgres\n    password: "s3cr3t\n',
        ".env": "MAIL_PASSWORD=s3cr3t\nAMQP_URL=amqp://a:s3cr3t@localhost\n",
    }
    shop = machine.repository(files=files)
    shown = shop.wtrun("init", "--dry-run").stdout + shop.wtrun("init").stdout
    assert "s3cr3t" not in shown + (shop.path / "wtrun.toml").read_text()
    assert shop.json("up", "-d")["services"][0]["state"] == "ready"


def test_dry_run_prints_a_valid_file_with_the_report_and_writes_nothing(machine):
    shop = machine.repository(files={"package.json": package({"dev": "vite"})})
    printed = shop.wtrun("init", "--dry-run", "--agents").stdout
    assert tomllib.loads(printed)["services"]["web"]["port"] == 5173
    assert "# Needs isolation:" in printed
    assert shop.git("status", "--porcelain", "--ignored") == ""


def test_it_never_overwrites(shop):
    shop.write("wtrun.toml", "not even toml")
    assert "exists" in shop.wtrun("init", status=1).stderr
    shop.wtrun("init", "--agents")
    assert (shop.path / "wtrun.toml").read_text() == "not even toml"


def test_an_empty_folder_outside_git_gets_a_valid_file(machine):
    folder = machine.checkout("plain")
    assert "no service was found" in folder.wtrun("init").stdout
    assert tomllib.loads((folder.path / "wtrun.toml").read_text()) == {}


def test_files_as_windows_saves_them_read_the_same(machine):
    files = {"package.json": package({"test": "jest"}), "Procfile": "web: serve -p 4000\n\nworker: work\n"}
    files |= {
        ".env": "DATABASE_URL=postgres://localhost/a\n",
        "compose.yml": "services:\n  r:\n    image: redis\n",
    }
    saved = {name: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() for name, text in files.items()}
    clean, windows = machine.repository("a", files), machine.repository("b", saved)
    assert clean.wtrun("init", "--dry-run").stdout == windows.wtrun("init", "--dry-run").stdout


def test_unreadable_files_are_named_and_the_rest_is_used(inspect):
    files = {"api/package.json": "{,}", ".env": 'A="open\n', "Procfile": "no colon\n"}
    toml, report = inspect(
        files | {"compose.yml": "a: b".encode("utf-16"), "web/package.json": package({"dev": "vite"})}
    )
    assert list(toml["services"]) == ["web"]
    assert all(any(line.startswith(name) for line in report["unknown"]) for name in (*files, "compose.yml"))


def test_any_names_and_any_shapes_give_a_valid_file(tmp_path):
    chance = random.Random(6)
    words = [
        "dev",
        "worker",
        "vite",
        "database",
        "web",
        "a b",
        "é",
        "'",
        '"',
        "\\",
        "$(x)",
        "\n",
        "\x7f",
        "*",
        "",
    ]

    def text():
        return "".join(chance.choices(words, k=chance.randint(1, 2)))

    def anything(depth=0):
        shapes = [None, 7, text()]
        return chance.choice(shapes if depth > 1 else [*shapes, [anything(2)], {text(): anything(depth + 1)}])

    for number in range(60):
        root = tmp_path / str(number)
        for folder in (root, root / f"x{text()}", root / f"y/z{text()}"):
            folder.mkdir(parents=True)
            manifest = {
                key: anything() for key in ("name", "main", "workspaces", "dependencies", "packageManager")
            }
            manifest["scripts"] = {
                "dev": chance.choice(["vite", text()]),
                f"worker:{text()}": text(),
                "test": anything(),
            }
            (folder / "package.json").write_text(json.dumps(manifest))
            settings = {key: anything() for key in ("image", "ports", "<<")}
            (folder / "compose.yml").write_text(json.dumps({"services": {text(): settings, "b": anything()}}))
        draft = inspection.inspect(discover(str(root)), str(root))
        (root / "wtrun.toml").write_text(
            rendering.config(draft) + "".join(f"# {line}\n" for line in rendering.report(draft).splitlines())
        )
        services = config.load(str(root)).services
        assert services.keys() == draft.services.keys()
        assert all((root / (service.cwd or ".")).is_dir() for service in services.values())
