"""Runs every module here that has a `measure(bench)`, or those named."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from bench.harness import open_bench

names = [
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"
]
modules = {name: module for name in names if hasattr(module := import_module(f"bench.{name}"), "measure")}
if unknown := set(sys.argv[1:]) - modules.keys():
    sys.exit(f"no benchmark {min(unknown)}; there are: {', '.join(modules)}")
for name in sys.argv[1:] or modules:
    print(f"\n{name}: {modules[name].__doc__}", flush=True)
    with open_bench() as bench:
        modules[name].measure(bench)
