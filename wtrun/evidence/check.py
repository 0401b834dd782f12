"""Running gates, or one command, for a receipt."""

import os
import time
from collections.abc import Callable, Sequence

from wtrun.errors import ConfigError, WtrunError
from wtrun.evidence import commands, gates
from wtrun.evidence.changes import Changes
from wtrun.evidence.gates import Call, Gate
from wtrun.evidence.receipt import FAILED, NOT_RUN, PASSED, SKIPPED, Receipt
from wtrun.evidence.receipt_file import ReceiptFile
from wtrun.evidence.stage import Stage
from wtrun.evidence.witness import Witness
from wtrun.runtime import borrowing
from wtrun.runtime.messages import say
from wtrun.runtime.one_off import Result
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document
lazy from wtrun.evidence.plan import Plan

_REQUIRES_SECONDS = 60.0


def check(
    workspace: Workspace,
    options: Options,
    names: Sequence[str] = (),
    *,
    every: bool = False,
    base: str | None = None,
    reuse: bool = False,
    fail_fast: bool = False,
) -> Document:
    """The receipt. The gates' own output goes to stderr."""
    if names and every:
        raise ConfigError("--all and the names of gates do not go together", "leave out one of the two")
    known = gates.require(workspace, names)
    changes = Changes(workspace, base)
    borrowing.borrow(workspace, options.uses)  # A --use that is not live is no gate's failure.
    if reuse:
        options = options._replace(uses=Plan(workspace, options, base).uses)
    draft = Receipt(workspace, options.uses)
    with Stage(workspace, options) as stage:
        for gate in known:
            call = _call(gate, changes, names, every)
            if call.applies and fail_fast and draft.has_failed:
                draft.note(gate.name, NOT_RUN, "an earlier gate failed")
            elif call.applies:
                say(f"gate {gate.name}")
                row = _attempt(gate, workspace, options, stage, draft)
                say(": ".join(filter(None, (f"gate {gate.name} {row['status']}", row["reason"]))))
            else:
                draft.note(gate.name, NOT_RUN, call.reason)
    return {**draft.document(stage.started), "base": changes.document()}


def exec_with_receipt(workspace: Workspace, options: Options, path: str, run: Callable[[], Result]) -> int:
    """For `exec --receipt`. Returns the command's own status, whatever the verdict."""
    file = ReceiptFile(path)
    lenders = borrowing.borrow(workspace, options.uses).lenders
    draft = Receipt(workspace, options.uses)
    witness, began = Witness(workspace, list(lenders.values())), time.monotonic()
    result = run()
    seconds = time.monotonic() - began
    row = draft.note_run("exec", result, witness.testify(result.record, None), seconds)
    document = draft.document()
    file.write(document)
    if document["verdict"] != PASSED and not result.status:
        say(
            "\n  ".join(
                [
                    f"the verdict in {path} is {document['verdict']}",
                    *filter(None, [row["reason"]]),
                    *document["doubts"],
                ]
            )
        )
    return result.status


def _call(gate: Gate, changes: Changes, names: Sequence[str], every: bool) -> Call:
    if names or every:
        return Call(every or gate.name in names, "it was not named")
    return gates.call_for(gate, changes)


def _attempt(gate: Gate, workspace: Workspace, options: Options, stage: Stage, draft: Receipt) -> Document:
    """A service or a migration that breaks is the gate's failure: the code under test may be why."""
    try:
        if lack := _unmet_requirement(gate, workspace, options):
            return draft.note(gate.name, SKIPPED, lack)
        return _run(gate, stage, draft)
    except commands.InterruptedRunError:
        raise
    except WtrunError as error:
        cause, *hints = str(error).split("\n")
        if hints:
            say(str(error))  # The rest may quote a log, which has no place in a receipt.
        stage.close()
        return draft.note(gate.name, FAILED, f"it could not start: {cause}")


def _unmet_requirement(gate: Gate, workspace: Workspace, options: Options) -> str | None:
    if not gate.requires:
        return None
    folder = gate.folder(workspace)
    options = commands.making_nothing(workspace, options._replace(env=gate.env), folder)
    with open(os.devnull, "wb") as nowhere:
        result = commands.run(
            workspace,
            options,
            gate.name,
            gate.requires,
            folder,
            timeout=_REQUIRES_SECONDS,
            output=nowhere.fileno(),
        )
    problem = commands.failure(result)
    return problem and f"its requires command {problem}"


def _run(gate: Gate, stage: Stage, draft: Receipt) -> Document:
    workspace, options, needs = stage.set_for(gate)
    witness = Witness(workspace, list(borrowing.borrow(workspace, options.uses).lenders.values()))
    options, began = options._replace(env=gate.env), time.monotonic()
    result = commands.run(
        workspace, options, gate.name, gate.command, gate.folder(workspace), timeout=gate.timeout
    )
    seconds = time.monotonic() - began
    return draft.note_run(gate.name, result, witness.testify(result.record, needs), seconds)
