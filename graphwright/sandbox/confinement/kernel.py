"""The Linux calls that Python does not wrap, and the numbers by which seccomp knows a call."""

import ctypes
import os
import struct
import sys

libc = ctypes.CDLL(None, use_errno=True)

AT_FDCWD = -100
LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446
LANDLOCK_WITH_TRUNCATION, LANDLOCK_WITH_SIGNALS, LANDLOCK_WITH_UNIX_SOCKETS = 3, 6, 9
_CAPABILITY_VERSION = 0x20080522
_NEW_USER = 0x10000000

AUDIT_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# fmt: off
_EVERYWHERE = {"pidfd_send_signal": 424, "io_uring_setup": 425, "fchmodat2": 452}
_NUMBERS = {
    "x86_64": {
        "open": 2, "ioctl": 16, "shmget": 29, "shmat": 30, "shmctl": 31, "socket": 41, "socketpair": 53, "kill": 62,
        "semget": 64, "semop": 65, "semctl": 66, "msgget": 68, "msgsnd": 69, "msgrcv": 70, "msgctl": 71, "fcntl": 72,
        "link": 86, "unlink": 87, "chmod": 90, "fchmod": 91, "chown": 92, "fchown": 93, "lchown": 94,
        "rt_sigqueueinfo": 129, "utime": 132, "setxattr": 188, "lsetxattr": 189, "fsetxattr": 190, "getxattr": 191,
        "lgetxattr": 192, "fgetxattr": 193, "removexattr": 197, "lremovexattr": 198, "fremovexattr": 199, "tkill": 200,
        "semtimedop": 220, "tgkill": 234, "utimes": 235, "mq_open": 240, "mq_unlink": 241, "add_key": 248,
        "request_key": 249, "keyctl": 250, "openat": 257, "fchownat": 260, "futimesat": 261, "unlinkat": 263,
        "linkat": 265, "fchmodat": 268, "utimensat": 280, "rt_tgsigqueueinfo": 297, "prlimit64": 302, "seccomp": 317,
    },
    "aarch64": {
        "setxattr": 5, "lsetxattr": 6, "fsetxattr": 7, "getxattr": 8, "lgetxattr": 9, "fgetxattr": 10,
        "removexattr": 14, "lremovexattr": 15, "fremovexattr": 16, "fcntl": 25, "ioctl": 29, "unlinkat": 35,
        "linkat": 37, "fchmod": 52, "fchmodat": 53, "fchownat": 54, "fchown": 55, "openat": 56, "utimensat": 88,
        "kill": 129, "tkill": 130, "tgkill": 131, "rt_sigqueueinfo": 138, "mq_open": 180, "mq_unlink": 181,
        "msgget": 186, "msgctl": 187, "msgrcv": 188, "msgsnd": 189, "semget": 190, "semctl": 191, "semtimedop": 192,
        "semop": 193, "shmget": 194, "shmctl": 195, "shmat": 196, "socket": 198, "socketpair": 199, "add_key": 217,
        "request_key": 218, "keyctl": 219, "rt_tgsigqueueinfo": 240, "prlimit64": 261, "seccomp": 277,
    },
}
# fmt: on
MACHINE = os.uname().machine
CALL_NUMBERS = _EVERYWHERE | _NUMBERS.get(MACHINE, {})


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def checked(result: int) -> int:
    if result < 0:
        raise failure(ctypes.get_errno())
    return result


def ioctl(descriptor: int, request: int, argument: object) -> int:
    return checked(libc.ioctl(descriptor, ctypes.c_ulong(request), argument))


def landlock_version() -> int:
    """0 where there is none."""
    if sys.platform != "linux":
        return 0
    return max(int(libc.syscall(LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0), 1)), 0)


def enter_user_namespace(others: int) -> None:
    """With it, the namespaces that these flags name. The user and group ids stay as they are."""
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare(_NEW_USER | others))
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "wb") as file:  # noqa: PTH123
            file.write(text.encode())


def drop_capabilities() -> None:
    """Take root's special powers from the calling thread."""
    checked(libc.capset(struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24)))
