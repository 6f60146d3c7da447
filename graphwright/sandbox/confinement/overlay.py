"""Shows the files that a draft borrows, to one run alone. Either backend then confines the run as usual."""

import ctypes
import errno
import os

from .kernel import checked, enter_user_namespace, failure, libc

_NEW_MOUNTS = 0x20000
_NO_SETUID_OR_DEVICES = 2 | 4
# ext4, XFS, Btrfs and tmpfs. On another, a file may open under a name that is not listed, and so not masked: in other
# letter case on a shared folder, or below `.zfs`. Where one of these ignores case, the kernel refuses the mount.
_PLAIN_FILE_SYSTEMS = (0xEF53, 0x58465342, 0x9123683E, 0x01021994)


def mount(draft: str, mask: str, target: str, work: str) -> None:
    """Lay the draft over the mask and the target. The kernel never writes to those two."""
    enter_user_namespace(_NEW_MOUNTS)
    descriptors = [os.open(path, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW) for path in (mask, target, draft, work)]
    if _file_system(descriptors[1]) not in _PLAIN_FILE_SYSTEMS:
        raise failure(errno.ENOTSUP)
    # By descriptor, since a path may hold a comma. `volatile` spares a sync of the whole disk when the run ends.
    options = "lowerdir={}:{},upperdir={},workdir={},userxattr,index=off,volatile".format(
        *(f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
    )
    flags = ctypes.c_ulong(_NO_SETUID_OR_DEVICES)
    checked(libc.mount(b"overlay", os.fsencode(draft), b"overlay", flags, options.encode()))
    for descriptor in descriptors:
        os.close(descriptor)
    if os.statvfs(draft).f_flag & os.ST_RDONLY:  # the kernel could not use the work folder
        raise failure(errno.EROFS)


def _file_system(descriptor: int) -> int:
    status = (ctypes.c_ulong * 32)()  # a `struct statfs` begins with the type
    checked(libc.fstatfs(descriptor, status))
    return int(status[0])
