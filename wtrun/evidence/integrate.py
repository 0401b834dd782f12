"""Merging a worktree's branch into the integration branch, only if the gates pass on the merged tree."""

import os
from typing import NamedTuple

from wtrun.errors import ConfigError, WtrunError
from wtrun.evidence import commands, repository, scratch, target, turns
from wtrun.evidence.check import check
from wtrun.evidence.landing import Landing
from wtrun.evidence.receipt import FAILED, INCOMPLETE, PASSED
from wtrun.evidence.remote import Remote
from wtrun.project import git, paths
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document

MAX_ATTEMPTS = 20


class Request(NamedTuple):
    into: str | None = None
    create: bool = False
    push: bool = False
    wait: bool = True


def integrate(workspace: Workspace, options: Options, request: Request) -> Document:
    """The receipt of the merged tree. Its verdict is None if there was nothing to merge."""
    integration = _Integration(workspace, options, request)
    folder = os.path.join(workspace.worktree.repository.git_folder or "", "wtrun", "integration")
    os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
    os.makedirs(folder, 0o700, exist_ok=True)
    with turns.take(folder, integration.source, workspace.worktree.root, wait=request.wait):
        for attempt in range(1, MAX_ATTEMPTS + 1):
            if document := integration.attempt():
                document["integration"]["attempts"] = attempt
                return document
            say(f"someone else pushed {integration.branch} first; merging and testing again")
    raise WtrunError(
        f"someone else pushed {integration.branch} first, {MAX_ATTEMPTS} times", "try again later"
    )


class _Integration:
    def __init__(self, workspace: Workspace, options: Options, request: Request) -> None:
        self._workspace, self._options, self._request = workspace, options, request
        self._root = workspace.worktree.root
        if not workspace.worktree.repository.git_folder:
            raise ConfigError(f"{self._root} is not in a git repository, so there is nothing to merge")
        named = request.into or workspace.config.integration.get("branch", target.USUAL_NAME)
        self.branch = named.removeprefix("refs/heads/")
        target.check(workspace.worktree, self.branch)
        self.source, self._commit = self._committed_source()
        self._remote = Remote(self._root, self.branch) if request.push else None
        if self._remote and (default := self._remote.default_branch()):
            target.refuse_among(self.branch, [default])

    def attempt(self) -> Document | None:
        """None if another machine pushed first."""
        landing = Landing(self._workspace.worktree, self.branch)
        fetched = self._remote.fetch() if self._remote else None
        start = fetched or landing.old or self._first_commit()
        facts: Document = {
            "branch": self.branch,
            "source": self.source,
            "sourceSha": self._commit,
            "before": landing.old,
            "after": landing.old,
            **dict.fromkeys(("tested", "reason", "pushedTo")),
        }
        is_current = start == landing.old and (start == fetched or not self._remote)
        if is_current and repository.contains(self._root, start, self._commit):
            return _untested(None, {**facts, "status": "up-to-date"})
        with scratch.checked_out(self._workspace, start) as root:
            if conflict := self._merge(root, landing.old):
                return _untested(FAILED, {**facts, **conflict})
            facts["tested"] = merged = repository.run(root, "rev-parse", "HEAD")
            landing.rehearse(merged)  # Before the gates too, so that nobody waits for them in vain.
            say(f"testing {self.source} merged into {self.branch}, as {merged[:10]}")
            document, reason = self._test(root, merged)
            if reason:
                return {**document, "integration": {**facts, "status": "rejected", "reason": reason}}
            if not self._publish(landing, merged, fetched):
                return None
        facts |= {"after": merged, "pushedTo": self._remote.name if self._remote else None}
        return {**document, "integration": {**facts, "status": "merged"}}

    def _committed_source(self) -> tuple[str, str]:
        status = repository.status(self._workspace.worktree)
        if status.changed:
            raise WtrunError(
                f"the merge would leave out uncommitted changes: {paths.summary(status.changed, 10)}",
                "commit, stash or ignore them",
            )
        if not status.sha:
            raise WtrunError("there is no commit here to merge", "commit first")
        if status.branch == self.branch:
            raise ConfigError(
                f"this worktree is on {self.branch} itself", "run it in the worktree of the branch to merge"
            )
        return status.branch or status.sha[:10], status.sha

    def _first_commit(self) -> str:
        worktree, create = self._workspace.worktree, self._request.create
        return target.first_commit(worktree, self.branch, create=create, from_remotes=not self._remote)

    def _merge(self, root: str, local: str | None) -> Document | None:
        """The conflict, if any. The local branch may hold merges that the remote's lacks."""
        for commit, name in ((local, f"the local {self.branch}"), (self._commit, self.source)):
            if commit and (conflicts := scratch.merge(root, commit, f"Merge {name} into {self.branch}")):
                reason = f"{name} conflicts with it in {paths.summary(conflicts, 50)}"
                return {"status": "conflict", "reason": reason, "conflicts": conflicts}
        return None

    def _test(self, root: str, merged: str) -> tuple[Document, str | None]:
        """The receipt, and why the merge may not land, if it may not."""
        inside = os.path.join(root, os.path.relpath(self._workspace.config.folder, self._root))
        workspace = Workspace(inside, procfile=True)
        workspace.shell = git.without_aim(workspace.shell)
        if problem := self._set_up(workspace):
            return _untested(FAILED, {}), f"setup {problem}"
        document: Document = {**check(workspace, self._options, every=True, fail_fast=True), "base": None}
        after = repository.status(workspace.worktree)
        if after.edited or after.sha != merged:
            doubt = f"setup or a gate changed what was to be tested: {paths.summary(after.edited) or 'HEAD'}"
            document["doubts"].append(doubt)
            document["verdict"] = FAILED if document["verdict"] == FAILED else INCOMPLETE
        if document["verdict"] == PASSED:
            return document, None
        failures = [
            f"{gate['name']} failed on the merged tree"
            for gate in document["gates"]
            if gate["status"] == FAILED
        ]
        return document, (failures or document["doubts"])[0]

    def _set_up(self, workspace: Workspace) -> str | None:
        """Migrations wait for the gates, as they may need what this installs."""
        command, folder = workspace.config.integration.get("setup"), workspace.config.folder
        if not command:
            return None
        say("setup")
        workspace.shell["WTRUN_SOURCE"] = self._root
        options = commands.making_nothing(workspace, self._options, folder)
        return commands.failure(commands.run(workspace, options, "setup", command, folder))

    def _publish(self, landing: Landing, merged: str, fetched: str | None) -> bool:
        reason = f"wtrun integrate: {self.source}"
        if not self._remote:
            landing.land(merged, reason)
            return True
        landing.rehearse(merged)
        if not self._remote.push(merged, fetched):
            return False
        try:
            landing.land(merged, reason)
        except WtrunError as error:
            raise WtrunError(f"{merged[:10]} is pushed to {self._remote.name}, but here {error}") from None
        return True


def _untested(verdict: str | None, integration: Document) -> Document:
    empty: Document = {"doubts": [], "gates": [], "code": None, "services": [], "data": None, "leftOut": []}
    return {"verdict": verdict, **empty, "integration": integration}
