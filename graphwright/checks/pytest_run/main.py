"""The script that the sandbox starts, in the user's interpreter: Python 3.8+, and no import of graphwright.

A script is compiled at every start, so the work is in modules, whose bytecode may be cached.
"""

import sys

if __name__ == "__main__":
    del sys.path[0]  # this file's folder

import gc
import os
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType


def load(name: str) -> ModuleType:
    """A module of this folder, under a name that no project uses. Coverage does not count code from a `<file>`."""
    module = ModuleType(f"graphwright_{name}")
    module.__file__ = f"{os.path.dirname(__file__)}/{name}.py"  # noqa: PTH120
    code = SourceFileLoader(module.__name__, module.__file__).get_code(module.__name__)
    assert code
    exec(_from_file(code, f"<{module.__name__}>"), vars(module))
    return module


def _from_file(code: CodeType, name: str) -> CodeType:
    constants = tuple(_from_file(each, name) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=name, co_consts=constants)


if __name__ == "__main__":
    gc.disable()  # start-up makes many objects and no garbage
    load("runner").main(load)
