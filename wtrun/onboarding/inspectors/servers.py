"""Whether a package's script starts a server, and on which port."""

import re
from typing import NamedTuple

from wtrun.onboarding.inspectors.commands import as_port, find_port, port_in
from wtrun.onboarding.inspectors.packages import Package
from wtrun.onboarding.sources import Sources, join


class Tool(NamedTuple):
    command: str  # A pattern for its development server.
    port: int
    config: str = ""  # The file, without its ending, that may set another port.
    takes_flag: bool = False  # It ignores PORT, and obeys --port.


class Server(NamedTuple):
    port: int | None
    arguments: str = ""
    is_frontend: bool = False


_TOOLS = (
    Tool(r"vite(?!\s+(build|preview|optimize))", 5173, "vite.config", takes_flag=True),
    Tool(r"(react-router|remix vite:)\s?dev", 5173, "vite.config", takes_flag=True),
    Tool(r"astro (dev|start)", 4321, "astro.config", takes_flag=True),
    Tool(r"ng serve", 4200, takes_flag=True),
    Tool(r"webpack serve|webpack-dev-server", 8080, "webpack.config", takes_flag=True),
    Tool(r"docusaurus start", 3000, takes_flag=True),
    Tool(r"gatsby develop", 8000, takes_flag=True),
    Tool(r"next(?!\s+(build|lint|export))|nux[ti] dev|react-scripts start", 3000),
    Tool(r"vue-cli-service serve", 8080, "vue.config"),
    Tool(r"parcel(?!\s+(build|watch))", 1234),
)
CONFIG_ENDINGS = ("ts", "js", "mts", "mjs", "cjs")
_FRAMEWORKS = {"express", "fastify", "koa", "hono", "@hapi/hapi", "@nestjs/core", "@apollo/server", "elysia"}
_ENTRIES = [
    f"{f}{n}.{e}" for f in ("", "src/") for n in ("server", "index", "main", "app") for e in CONFIG_ENDINGS
]
_LISTENS = r"\.listen\(|createServer\(|\bserve\("
_BEFORE_PORT = (
    r"\bPORT\b[^\n|?]{0,12}(?:\|\||\?\?)",  # process.env.PORT || 3000
    r"\.listen\(",
    r"\b(?:const|let|var) port\s*=",
    r"(?:listen|serve)\(\{[^}]{0,200}?\bport:",
)
_PORT_IN_CODE = rf"""(?i)(?:{"|".join(_BEFORE_PORT)})\s*["']?(\d+)"""
_PORT_IN_CONFIG = r"(?s)[sS]erver\s*:\s*\{(?:(?!hmr|preview).){0,2000}?\bport\s*:[^\d\n,]{0,80}(\d+)"


def started_by(sources: Sources, package: Package, script: str) -> Server | None:
    body = package.scripts[script]
    for tool in _TOOLS:
        if found := re.search(rf"(?<![\w@/.-])({tool.command})(?![\w/.:-])(?P<rest>.*)", body):
            port = port_in(body) or find_port(_PORT_IN_CONFIG, _config(sources, package, tool)) or tool.port
            # Arguments reach only a script's last command, and most tools refuse a second --port.
            can_add = not re.search(r"""[&|;"']""", found["rest"]) and (
                tool is _TOOLS[0] or not port_in(body)
            )
            return Server(port, "--port {port}" if tool.takes_flag and can_add else "", is_frontend=True)
    named = [
        word for word in re.findall(r"[\w./-]+", body) if word.endswith(CONFIG_ENDINGS) or "bin/" in word
    ]
    entries = [*named, *([] if named else [package.main, *_ENTRIES])]
    code = "\n".join(sources.text(join(package.folder, entry)) for entry in entries if entry.isprintable())
    if not (re.search(_LISTENS, code) or port_in(body) or _runs_framework(package, body)):
        return None
    in_env = as_port(sources.dotenv(package.folder).get("PORT"))
    return Server(port_in(body) or in_env or find_port(_PORT_IN_CODE, code))


def _runs_framework(package: Package, body: str) -> bool:
    runs_code = re.search(r"\b(node|nodemon|tsx|ts-node|ts-node-dev|bun|nest start|fastify start)\b", body)
    return bool(runs_code and package.dependencies & _FRAMEWORKS)


def _config(sources: Sources, package: Package, tool: Tool) -> str:
    path = sources.first(package.folder, *(f"{tool.config}.{ending}" for ending in CONFIG_ENDINGS))
    return re.sub(r"(?m)^[ \t]*//.*", "", sources.text(path)) if tool.config and path else ""
