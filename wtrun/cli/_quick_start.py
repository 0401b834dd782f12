"""Importing click without the modules that it seldom uses, which take a sixth of a launch to load."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Stands in while click is imported. Anything but its shortcuts comes from the real module."""

    def __init__(self, name: str, **shortcuts: object) -> None:
        super().__init__(name)
        vars(self).update(shortcuts)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # The import system asks whether it is a package.
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(self.__name__), name)


def _cleandoc(text: str) -> str:
    is_clean = text.isprintable() and text[:1] != " "
    return text if is_clean else str(import_module("inspect").cleandoc(text))


def import_click() -> None:
    stand_ins = [
        _Deferred("inspect", cleandoc=_cleandoc),
        # click has no translations of its own, and neither has wtrun.
        _Deferred("gettext", gettext=str, ngettext=lambda one, many, count: one if count == 1 else many),
        # These two only annotate parameter types that wtrun has no use for.
        _Deferred("uuid", UUID=object),
        _Deferred("datetime", datetime=object),
    ]
    for module in stand_ins:
        sys.modules.setdefault(module.__name__, module)
    try:
        import_module("click")
    finally:
        for module in stand_ins:
            module.withdraw()
