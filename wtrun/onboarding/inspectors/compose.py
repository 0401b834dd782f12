"""What compose files run. Containers are reported, and never made into services."""

import re
from typing import Any

from wtrun.onboarding.draft import Draft, Sharing
from wtrun.onboarding.sources import Sources, table, texts

_FILES = ("compose*.yml", "compose*.yaml", "docker-compose*.yml", "docker-compose*.yaml")
_ONCE = "start it once; wtrun gives each worktree its own database on it"
_IMAGES: tuple[tuple[str, Sharing, str], ...] = (
    ("adminer|pgadmin|phpmyadmin|-ui|commander|insight|kibana", "shareable", "it only shows other services"),
    ("mailhog|mailpit|maildev|mailcatcher|smtp", "shareable", "it only collects mail"),
    ("jaeger|zipkin|otel|grafana|prometheus", "shareable", "it only collects telemetry"),
    ("postgres|postgis|pgvector|timescale|mysql|mariadb|redis|valkey", "conditional", _ONCE),
    ("rabbitmq|kafka|redpanda|nats|activemq|beanstalk", "conditional", "if each worktree has its own queues"),
    (
        "mongo|mssql|clickhouse|cassandra|neo4j|dynamodb",
        "conditional",
        "if each worktree has its own database",
    ),
    (
        "elasticsearch|opensearch|meilisearch|typesense|solr",
        "conditional",
        "if each worktree has its own index",
    ),
    ("minio|localstack|azurite|memcached", "conditional", "if each worktree has its own buckets or prefix"),
)


def inspect(sources: Sources, draft: Draft) -> None:
    for path in sources.named(*_FILES):
        if path.count("/") <= 1 and "prod" not in path.rpartition("/")[2]:
            for name, settings in table(sources.yaml(path).get("services")).items():
                _inspect_container(draft, path, name, _merged(table(settings)))


def _merged(settings: dict[str, Any]) -> dict[str, Any]:
    bases = settings.get("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        settings = {**table(base), **settings}
    return settings


def _inspect_container(draft: Draft, path: str, name: str, settings: dict[str, Any]) -> None:
    image = settings.get("image")
    label = f"container {name}{_published(settings.get('ports'))}"
    if "build" in settings:
        draft.note(label, "isolate", path, "it runs this repository's code")
        draft.unknowns.append(
            f"{path}: {name} is built from this repository; declare how it runs outside compose"
        )
    elif isinstance(image, str):
        known = next((row for row in _IMAGES if re.search(row[0], image.lower())), None)
        if known:
            draft.note(label, known[1], path, known[2])
        else:
            draft.unknowns.append(
                f"{path}: init cannot tell whether worktrees may share the container {name}"
            )


def _published(ports: Any) -> str:
    """The fixed ports on this machine, which a second copy of the container could not have."""
    entries = ports if isinstance(ports, list) else []
    hosts = [text.replace("}", "").rpartition(":")[0] for text in texts(entries)]
    hosts += texts([table(entry).get("published") for entry in entries])
    fixed = [found[1] for host in hosts if (found := re.search(r"(?:^|:-?)(\d{1,5})$", host))]
    return f" on port {', '.join(fixed)}" if fixed else ""
