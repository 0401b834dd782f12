"""Whether another worktree's instance of a service can stand in for this worktree's own."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from wtrun.errors import WtrunError
from wtrun.evidence import commands, scratch
from wtrun.evidence.changes import Changes
from wtrun.project import names, paths
from wtrun.project.service import Service
from wtrun.registry.record import Record
from wtrun.runtime import code, migrations, report, staleness
from wtrun.runtime.instance import Instance
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace

PASSED, FAILED, NOT_CHECKED = "passed", "failed", "not-checked"
CONDITIONS = ("live", "code", "migrations", "contract")
_CONTRACT_SECONDS = 300.0
_TAIL_BYTES = 2000


class Condition(NamedTuple):
    name: str
    status: str
    detail: str


class Offer(NamedTuple):
    record: Record | None
    conditions: list[Condition]

    @property
    def obstacle(self) -> str | None:
        return next((found.detail for found in self.conditions if found.status == FAILED), None)


class Lenders:
    def __init__(
        self, workspace: Workspace, options: Options, changes: Changes, edited: Collection[str]
    ) -> None:
        """`edited` are the services that this worktree has changed."""
        self._edited = edited
        self._edits_by_launch: dict[str, str] = {}
        self._workspace, self._options, self._changes = workspace, options, changes
        lasting = {w.name for w in workspace.worktree.repository.worktrees() if not scratch.is_scratch(w)}
        others = lasting - {workspace.worktree.name}
        records = [entry.record for entry in workspace.registry.services()]
        self._records = sorted(
            (record for record in records if record["worktreeName"] in others and not _is_throwaway(record)),
            key=lambda record: record["worktreeName"] != names.MAIN,
        )

    def offer(self, service: Service, chosen: Mapping[str, str]) -> Offer:
        """The first instance that meets every condition; else the first that fails one.

        `chosen` gives the lender of each service that this one needs.
        """
        refused = []
        for record in self._records:
            if record["slot"] == service.name:
                offer = _until_one_fails(record, self._conditions(service, record, chosen))
                if not offer.obstacle:
                    return offer
                refused.append(offer)
        absent = Condition("live", FAILED, f"no other worktree runs {service.name}")
        return refused[0] if refused else _until_one_fails(None, iter([absent]))

    def _conditions(self, service: Service, record: Record, chosen: Mapping[str, str]) -> Iterator[Condition]:
        if not report.is_up(record):
            yield Condition("live", FAILED, f"{_whose(record)} is {report.state(record)}")
        yield Condition("live", PASSED, f"pid {record['pid']}, {record['state']}")
        problem = (
            self._other_code(service, record) or _other_needs(record, chosen) or self._calls_edited(record)
        )
        yield Condition("code", FAILED if problem else PASSED, problem or "it started from the same files")
        yield Condition("migrations", *self._migrations(record))
        yield Condition("contract", *self._contract(service, record, chosen))

    def _other_code(self, service: Service, record: Record) -> str | None:
        files = self._differences(record, [*Instance(service).paths(self._workspace), *record["paths"]])
        if files is None:
            return f"the code that {_whose(record)} started from is not known"
        if files:
            return f"{_whose(record)} started from other code: {paths.summary(files)}"
        if edits := self._edits_since_start(record):
            return f"{_whose(record)} may have reloaded what has {edits}"
        return None if self._has_same_settings(service, record) else f"{_whose(record)} has other settings"

    def _edits_since_start(self, record: Record) -> str:
        """Worked out for its whole worktree at once, which takes one git status."""
        if record["launch"] not in self._edits_by_launch:
            beside = [other for other in self._records if other["worktreeName"] == record["worktreeName"]]
            for other, fields in zip(beside, staleness.annotate(beside), strict=True):
                self._edits_by_launch[other["launch"]] = staleness.describe(fields)
        return self._edits_by_launch[record["launch"]]

    def _calls_edited(self, record: Record) -> str | None:
        """Its connections may show a need that wtrun.toml leaves out."""
        for contact in record["reached"]:
            if (name := (contact["service"] or "").partition(".")[0]) in self._edited:
                return f"{_whose(record)} talks to {contact['worktreeName']}'s {name}, which has changed here"
        return None

    def _has_same_settings(self, service: Service, record: Record) -> bool:
        mine, (folder,) = self._workspace.config, self._changes.from_root(["."])
        try:
            theirs = Workspace(os.path.join(record["worktree"], folder), procfile=True).config
        except WtrunError:
            return False
        other = theirs.services.get(service.name, service)
        same = (other.command, other.cwd, other.env) == (service.command, service.cwd, service.env)
        return same and mine.env == theirs.env

    def _migrations(self, record: Record) -> tuple[str, str]:
        config, database = self._workspace.config, record["database"]
        if "migrations" not in config.database:
            return NOT_CHECKED, "[database] names no migrations"
        if lacking := migrations.lacking(self._workspace.registry, config, database) if database else None:
            return FAILED, f"the database of {_whose(record)} lacks {paths.summary(lacking)}"
        if lacking is not None:
            return PASSED, "its database has had every migration here"
        files = self._differences(record, self._changes.from_root([config.database["migrations"]])) or []
        if mine := [file for file in files if os.path.lexists(f"{self._workspace.worktree.root}/{file}")]:
            return FAILED, f"{_whose(record)} started without {paths.summary(mine)}"
        return NOT_CHECKED, "it started with the same files, but wtrun did not apply them"

    def _contract(self, service: Service, record: Record, chosen: Mapping[str, str]) -> tuple[str, str]:
        if not service.contract:
            return NOT_CHECKED, "it has none"
        workspace, folder = self._workspace, Instance(service).folder(self._workspace)
        options = self._options._replace(uses={**chosen, service.name: record["worktreeName"]})
        options = commands.making_nothing(workspace, options, folder)
        with tempfile.TemporaryFile() as output:
            result = commands.run(
                *(workspace, options, "contract", service.contract, folder),
                timeout=_CONTRACT_SECONDS,
                output=output.fileno(),
            )
            strayed = any(contact["foreign"] for contact in result.record["reached"])
            problem = commands.failure(result) or (strayed and "reached another worktree's server")
            if not problem:
                return PASSED, "it passed against that instance"
            output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
            detail = f"the contract {problem} against {_whose(record)}"
            say("\n  | ".join([detail, *output.read().decode(errors="replace").splitlines()[-5:]]))
        return FAILED, detail

    def _differences(self, record: Record, within: list[str]) -> list[str] | None:
        started, now = record["code"], self._changes.status
        return code.changes(started, self._workspace.worktree.root, now, within) if started and now else None


def _until_one_fails(record: Record | None, conditions: Iterator[Condition]) -> Offer:
    found = []
    for condition in conditions:
        found.append(condition)
        if condition.status == FAILED:
            break
    rest = [Condition(name, NOT_CHECKED, "an earlier condition failed") for name in CONDITIONS[len(found) :]]
    return Offer(record, found + rest)


def _other_needs(record: Record, chosen: Mapping[str, str]) -> str | None:
    for need, lender in chosen.items():
        if (theirs := record["uses"].get(need, record["worktreeName"])) != lender:
            return f"{_whose(record)} talks to {theirs}'s {need}, not to {lender}'s"
    return None


def _is_throwaway(record: Record) -> bool:
    return bool(record["database"] and record["database"].get("throwaway"))


def _whose(record: Record) -> str:
    return f"{record['worktreeName']}'s {record['service']}"
