"""Puts the calling process under nono, for good. The supervisor's child runs this before it becomes the command."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from importlib.machinery import PathFinder

_PR_SET_SECCOMP = 22
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_REFER, _RESOLVE_UNIX = 1 << 13, 1 << 16
_SOCKET_CALLS = {"x86_64": 41, "aarch64": 198}

_libc = ctypes.CDLL(None, use_errno=True)


def confine(package: str, readable: list[str], writable: list[str], scope_sockets: bool) -> None:
    # The extension alone loads in a few milliseconds. The package around it takes many times that.
    spec = PathFinder.find_spec("_nono_py", [package])
    if not (spec and spec.loader and (nono := spec.loader.create_module(spec))):
        raise ImportError(f"nono-py's extension is not in {package}")
    spec.loader.exec_module(nono)
    granted = nono.CapabilitySet()
    for paths, mode in ((readable, nono.AccessMode.READ), (writable, nono.AccessMode.READ_WRITE)):
        for path in filter(os.path.exists, paths):
            (granted.allow_path if os.path.isdir(path) else granted.allow_file)(path, mode)  # noqa: PTH112
    granted.block_network()
    if sys.platform != "linux":
        nono.apply(granted)
        return
    nono.apply_seccomp(granted)
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    # nono leaves named unix sockets open, and Docker's or the session bus would run any command for us.
    if scope_sockets:
        _allow_unix_sockets_only_in([path for path in writable if os.path.isdir(path)])  # noqa: PTH112
    else:
        _refuse_new_sockets()
    _checked(_libc.capset(struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24)))  # root keeps no special power


def landlock_version() -> int:
    """0 where there is none."""
    return max(int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)), 0) if sys.platform == "linux" else 0


def _allow_unix_sockets_only_in(folders: list[str]) -> None:
    rights = _RESOLVE_UNIX | _REFER  # a ruleset that does not grant REFER forbids moves between folders
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, struct.pack("Q", rights), ctypes.c_size_t(8), 0))
    for folder in folders:
        rule = struct.pack("=Qi", rights, os.open(folder, os.O_PATH))
        _checked(_libc.syscall(_ADD_RULE, ruleset, 1, rule, 0))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))


def _refuse_new_sockets() -> None:
    """Make `socket` fail. `socketpair`, which asyncio and multiprocessing's pipes use, still works."""
    instructions = [
        (0x20, 0, 0, 0),  # load the call's number
        (0x54, 0, 0, 0xBFFFFFFF),  # less the x32 bit
        (0x15, 0, 1, _SOCKET_CALLS[os.uname().machine]),
        (0x06, 0, 0, 0x00050001),  # equal: EPERM
        (0x06, 0, 0, 0x7FFF0000),  # else: allow
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    _checked(_libc.prctl(_PR_SET_SECCOMP, 2, struct.pack("HP", len(instructions), ctypes.addressof(code)), 0, 0))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
