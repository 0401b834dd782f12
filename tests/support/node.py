"""The npm packages in tests/package.json, which `make test` installs."""

import pytest

from tests.support.machine import ROOT, need

NODE_MODULES = ROOT / "tests/node_modules"


def link_packages(folder):
    """Make them resolve from every project under the folder, as if installed there."""
    need("npm")
    if not (NODE_MODULES / ".bin/vite").exists():
        pytest.skip("the npm packages are not installed; run: make test")
    (folder / "node_modules").mkdir()
    for package in NODE_MODULES.iterdir():
        if package.name == ".bin" or not package.name.startswith("."):
            (folder / "node_modules" / package.name).symlink_to(package)
