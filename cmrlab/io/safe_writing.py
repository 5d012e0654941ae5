"""Writing a file whole or not at all, with no change to who may read it."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

POSIX_ACL, NFS_ACL = "system.posix_acl_access", "system.nfs4_acl"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once it has been written in full."""
    target = writable_target(path)
    with _errors_about(path), TemporaryDirectory(dir=target.parent) as folder:
        scratch = Path(folder, path.name)  # its suffix chooses the format of a figure
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())  # a full disk may show only now
        if target.exists():
            _copy_permissions(target, scratch)
        scratch.replace(target)


def writable_target(path: Path) -> Path:
    """Follow any links from `path`, and raise an OSError if that file cannot be written."""
    with _errors_about(path):
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            folder = target.parent if path.is_symlink() else path.parent
            raise OSError(errno.ENOENT, f"there is no folder {folder}")
        if not os.access(target.parent, os.W_OK):
            raise OSError(errno.EACCES, "its folder is read-only")
        if target.is_dir():
            raise OSError(errno.EISDIR, "it is a folder")
        if os.path.lexists(target):
            # Renaming would replace a device, a pipe or a protected file without complaint.
            if not target.is_file():
                raise OSError(errno.EINVAL, "it is not an ordinary file")
            if not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, "it is read-only")
    return target


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform != "win32":
        with suppress(OSError):  # only a member can set the group, and an administrator the owner
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    if new.stat().st_gid != status.st_gid:
        # The group's rights were meant for another group, whose members now count as others.
        mode &= ~(stat.S_IRWXG | stat.S_IRWXO) | (mode & stat.S_IRWXG) >> 3
    _copy_acl(old, new)
    new.chmod(mode)


def _copy_acl(old: Path, new: Path) -> None:
    """Under an access control list (ACL), the mode's group bits are a mask for the whole list.

    Without the list they would be granted to the group, and with a list that the new file has
    inherited from its folder, to everyone on that.
    """
    if sys.platform == "linux":
        if POSIX_ACL in _acls(new):
            os.removexattr(new, POSIX_ACL)
        for name in _acls(old):
            os.setxattr(new, name, os.getxattr(old, name))


def _acls(path: Path) -> list[str]:
    """The names of the extended attributes that hold the file's ACLs."""
    try:
        names = os.listxattr(path) if sys.platform == "linux" else []
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return []
    return [name for name in names if name in (POSIX_ACL, NFS_ACL)]


@contextmanager
def _errors_about(path: Path) -> Iterator[None]:
    """Name the file, since the system's own error names the scratch file or none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror or error}.") from None
