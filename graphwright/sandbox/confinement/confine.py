"""Confines the supervisor's child for good, before it becomes the command."""

# ruff: noqa: PTH112
from __future__ import annotations

import _socket
import ctypes
import os
import struct
import sys
from importlib.machinery import PathFinder

from . import kernel
from .kernel import checked, libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_NEW_NETWORK, _NEW_IPC = 0x40000000, 0x08000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_REFER, _RESOLVE_UNIX = 1 << 13, 1 << 16
# Not the whole of /proc, which shows every process's command line.
_KERNEL_FACTS = (
    *("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/sys/vm"),
    *("/sys/devices/system/cpu", "/dev/random", "/dev/urandom"),
)
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full")


class Confinement:
    """Made before the fork. Then the child calls `enter`, and the supervisor `serve`."""

    def __init__(
        self, package: str, readable: list[str], writable: list[str], shm: str, landlock: int, namespaces: bool
    ) -> None:
        self._package = package
        self._readable = readable
        self._writable = writable
        self._landlock = landlock
        self._namespaces = namespaces
        if sys.platform == "linux":
            from .broker import Broker

            self._broker = Broker(writable, shm)

    def serve(self) -> None:
        if sys.platform == "linux":
            self._broker.start()

    @property
    def refused_tcp(self) -> bool:
        return sys.platform == "linux" and self._broker.refused_tcp

    def enter(self) -> None:
        if self._namespaces:
            _enter_namespaces()
        nono = load_nono(self._package)
        granted = nono.CapabilitySet()
        for paths, mode in (
            ((*self._readable, *_KERNEL_FACTS), nono.AccessMode.READ),
            ((*self._writable, *_DEVICES), nono.AccessMode.READ_WRITE),
        ):
            for path in filter(os.path.exists, paths):
                (granted.allow_path if os.path.isdir(path) else granted.allow_file)(path, mode)
        if sys.platform != "linux":
            granted.block_network()  # on Linux, our own filter does this
            nono.apply(granted)
            return
        from .seccomp import install_filter

        nono.apply_seccomp(granted)
        # nono leaves named unix sockets open, and Docker's or the session bus would run any command for the run.
        if self._landlock >= kernel.LANDLOCK_WITH_UNIX_SOCKETS:
            _allow_unix_sockets_only_in([path for path in self._writable if os.path.isdir(path)])
        kernel.drop_capabilities()
        self._broker.hand_over(install_filter(self._landlock, self._namespaces))


def load_nono(package: str) -> ModuleType:
    """nono-py's extension module, which has its public names. Importing the package would add 90 ms to every run."""
    spec = PathFinder.find_spec("_nono_py", [package])
    if not (spec and spec.loader and (nono := spec.loader.create_module(spec))):
        raise ImportError(f"nono-py's extension is not in {package}")
    spec.loader.exec_module(nono)
    return nono


def trial(namespaces: bool) -> None:
    """Take the steps that a container or a security module may forbid. For a process that ends right after."""
    from .seccomp import install_filter

    if namespaces:
        _enter_namespaces()
    install_filter(kernel.landlock_version(), namespaces)


def _enter_namespaces() -> None:
    """A network with only a loopback of its own."""
    kernel.enter_user_namespace(_NEW_NETWORK | _NEW_IPC)
    any_socket = _socket.socket()
    kernel.ioctl(any_socket.fileno(), _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    any_socket.close()


def _allow_unix_sockets_only_in(folders: list[str]) -> None:
    rights = _RESOLVE_UNIX | _REFER  # a ruleset that does not grant REFER forbids moves between folders
    ruleset = checked(libc.syscall(kernel.LANDLOCK_CREATE_RULESET, struct.pack("Q", rights), ctypes.c_size_t(8), 0))
    for folder in folders:
        rule = struct.pack("=Qi", rights, os.open(folder, os.O_PATH))
        checked(libc.syscall(kernel.LANDLOCK_ADD_RULE, ruleset, 1, rule, 0))
    checked(libc.syscall(kernel.LANDLOCK_RESTRICT_SELF, ruleset, 0))
