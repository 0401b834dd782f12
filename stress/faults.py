"""A seeded mix of operations, with the whole world checked after each."""

from collections import Counter
from random import Random

from stress.operations import WEIGHTS
from stress.world import World

HANDOVERS = ("intercept", "inherit", "lease")


def run(machine, handover, operations, worktrees, seed):
    world, chance = World(machine, handover, worktrees), Random(seed)
    steps = [*WEIGHTS, *chance.choices(list(WEIGHTS), WEIGHTS.values(), k=operations)][:operations]
    chance.shuffle(steps)
    for number, step in enumerate(steps):
        try:
            step(world, Random(f"{seed}/{number}"))
            world.check()
        except Exception as error:
            error.add_note(f"at operation {number}, {step.__name__}, of seed {seed} under {handover}")
            raise
    world.end()
    counts = Counter(step.__name__ for step in steps).most_common()
    return f"{operations} operations: {', '.join(f'{count} {name}' for name, count in counts)}"
