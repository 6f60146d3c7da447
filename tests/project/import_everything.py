"""A program that imports every module of the package, and prints what their own code did meanwhile."""

import importlib
import os
import pkgutil
import sys
import threading

EFFECTS = ("open", "os.", "shutil.", "socket.", "subprocess.", "tempfile.")


def report(event, arguments):
    if not event.startswith(EFFECTS):
        return
    frame = sys._getframe(1)
    while frame and (module := frame.f_globals.get("__name__", "")).partition(".")[0] in sys.stdlib_module_names:
        if "importlib._bootstrap" in module or module.startswith("_frozen_importlib"):
            return
        frame = frame.f_back
    if module.startswith("graphwright"):
        print(module, event, arguments)


if __name__ == "__main__":
    environment = dict(os.environ)
    sys.addaudithook(report)
    package = importlib.import_module("graphwright")
    assert not {"asyncio", "langgraph", "pydantic"} & sys.modules.keys()
    for found in pkgutil.walk_packages(package.__path__, "graphwright."):
        if found.name != "graphwright.__main__":
            importlib.import_module(found.name)
    assert all(getattr(package, name) for name in package.__all__)
    assert environment == dict(os.environ)
    assert threading.active_count() == 1
