"""Databases, queues and outside services, from env files."""

import re

from wtrun.data.engine import engine_class
from wtrun.data.settings import Store, find_stores
from wtrun.data.variables import NO_SERVER, UNSAID
from wtrun.onboarding.draft import Draft, Sharing, Table
from wtrun.onboarding.sources import ENV_EXAMPLES, Sources, folder_of, join

_OUTSIDE: tuple[tuple[str, str, Sharing, str], ...] = (
    (
        r"BUCKET",
        "file storage",
        "conditional",
        'if each worktree has its own prefix, such as "{worktree}/" in [env]',
    ),
    (
        r"^(ELASTIC|OPENSEARCH|MEILI|TYPESENSE|ALGOLIA)",
        "search",
        "conditional",
        "if each worktree has its own index",
    ),
    (r"^MEMCACHE", "cache", "conditional", "if each worktree has its own prefix for keys"),
    (r"WEBHOOK", "webhooks", "conditional", "they reach one address, so one worktree at a time"),
    (r"REDIRECT_UR|CALLBACK_URL", "sign-in", "conditional", "if the provider accepts each worktree's port"),
    (r"^SMTP_|^E?MAIL_(HOST|URL)", "mail server", "shareable", "it holds no state of the app's"),
    (r"^SENTRY_|^OTEL_", "telemetry", "shareable", "it holds no state of the app's"),
)


def inspect(sources: Sources, draft: Draft) -> None:
    folders = [folder_of(path) for path in sources.named(".env", *ENV_EXAMPLES) if path.count("/") <= 2]
    for folder in dict.fromkeys([".", *folders]):
        if env := sources.dotenv(folder):
            _inspect_env(env, join(folder, ".env"), draft, is_loaded=True)
        elif example := sources.first(folder, *ENV_EXAMPLES):
            _inspect_env(sources.env(example), example, draft, is_loaded=False)
            draft.unknowns.append(f"{example} has no .env beside it; copy it to .env and fill it in")


def _inspect_env(env: dict[str, str], path: str, draft: Draft, *, is_loaded: bool) -> None:
    for store in find_stores(env, env):
        name = f"{store.address.engine if store.address.engine not in (UNSAID, NO_SERVER) else 'database'}"
        obstacle = _obstacle(store)
        gets = "a logical database of its own" if store.holds_jobs else "a clone"
        reason = obstacle or f"each worktree gets {gets}"
        draft.note(f"{name} in {store.variable}", "isolate", path, reason)
        if obstacle:
            draft.unknowns.append(f"{path}: {store.variable} stays shared: {obstacle}")
        elif is_loaded and not (store.holds_jobs or draft.database):
            draft.database, draft.database_variables = Table(path, {}), list(store.spellings)
    for pattern, name, sharing, reason in _OUTSIDE:
        if key := next((key for key in env if re.search(pattern, key)), None):
            draft.note(f"{name} in {key}", sharing, path, reason)


def _obstacle(store: Store) -> str:
    address = store.address
    if store.problem:
        return store.problem
    if address.engine == NO_SERVER:
        return "no host is set beside it, so wtrun can only give each worktree another name"
    if address.engine != UNSAID and not engine_class(address.engine):
        return 'wtrun cannot clone this kind; put "{worktree}" in its names, through [env]'
    if not address.is_local:
        return "its server is not on this machine; to clone there, name it in [database] url"
    return store.fixed
