"""launching, and looking services up"""

from contextlib import ExitStack

from bench import instant, peers
from bench.harness import timed
from bench.instant import HONCHO, until_listening

ROUNDS = 40


def then(contender, checkout, *argv):
    def contender_that_tidies_up():
        figure = contender()
        checkout.run(*argv)
        return figure

    return contender_that_tidies_up


def measure(bench):
    program = instant.build(bench.machine)
    shop = bench.machine.repository(files={"Procfile": instant.procfile(program, 1)})
    configured = bench.machine.repository("configured", {"wtrun.toml": "[services.api]\n", ".env": "A=1\n"})
    with ExitStack() as scope:
        contenders = {
            "honcho": until_listening(shop, *HONCHO),
            "floor": timed(shop, "python", "-c", "import os, wtrun.cli.main; os._exit(0)"),
            "launch": until_listening(shop, "wtrun", "api", "--", program),
            "launch, under lease": until_listening(
                shop, "wtrun", "api", "--handover", "lease", "--", program
            ),
            "launch, with wtrun.toml and .env": until_listening(configured, "wtrun", "api", "--", program),
            "detached": then(timed(shop, "wtrun", "api", "-d", "--", program), shop, "wtrun", "down"),
        }
        if bench.has("portless"):
            scope.enter_context(peers.portless(shop))
            contenders["portless"] = until_listening(shop, "portless", "api", program)
        if bench.has("devlanes"):
            scope.enter_context(peers.devlanes(shop, program))
            contenders["devlanes"] = then(timed(shop, "devlanes", "start"), shop, "devlanes", "stop")
        found = bench.medians(contenders, ROUNDS)

        def peers_among(*names):
            return {name: found[name] for name in names if name in found}

        bench.report("Python and click alone", found["floor"], against=peers_among("honcho"))
        for name in filter(lambda name: name.startswith("launch"), found):
            against = peers_among("honcho", "portless")
            bench.report(f"{name}, until it listens", found[name], against=against, aim="0.75, 0.5")
        against = peers_among("honcho", "devlanes")
        bench.report("-d, until confirmed ready", found["detached"], against=against, aim="1.5, 0.2")
        look_up(bench, shop, program, peers_among("portless", "devlanes"))


def look_up(bench, shop, program, installed):
    port = shop.launch("api", program)["port"]
    commands = {"ps --json": [], "ps": [], "url api": [], "env": [], "who": [port], "exec -- true": []}
    contenders = {words: timed(shop, "wtrun", *words.split(), *more) for words, more in commands.items()}
    listers = {"portless": "list", "devlanes": "status"}
    contenders |= {name: timed(shop, name, listers[name]) for name in installed}
    found = bench.medians({**contenders, "honcho": until_listening(shop, *HONCHO)}, ROUNDS)
    for words in commands:
        against = {name: found[name] for name in installed if words == "ps --json"}
        aim = "" if words.startswith("exec") else "0.75"
        bench.report(words, found[words], against={"honcho's launch": found["honcho"], **against}, aim=aim)

    crowded = bench.machine.repository("crowded", {"Procfile": instant.procfile(program, 4)})
    for number in range(50):
        crowded.worktree(f"w{number}").wtrun("up", "-d")
    contenders = {words: timed(crowded, "wtrun", *words.split()) for words in ("ps --json", "ps")}
    found = bench.medians({**contenders, "honcho": until_listening(shop, *HONCHO)}, ROUNDS)
    for words in contenders:
        against = {"honcho's launch": found["honcho"]}
        bench.report(f"{words}, 200 services in 50 worktrees", found[words], against=against, aim="2.25")
    crowded.wtrun("down", "--all")
