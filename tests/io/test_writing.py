import csv
import errno
import os
import struct
import sys
from pathlib import Path

import pytest
from support import base_problem

import cmrlab
from cmrlab.io import writing

pytestmark = pytest.mark.posix


@pytest.fixture(params=["text", "csv", "certificate"])
def write(request):
    return {
        "text": lambda path: writing.save_text(path, "new"),
        "csv": lambda path: writing.save_csv(path, [["new"]]),
        "certificate": cmrlab.certify(base_problem(), [7, 0]).save,
    }[request.param]


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.out").write_bytes(b"old")
    return path


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_mode_is_kept(write, old, mode):
    old.chmod(mode)
    write(old)
    assert old.stat().st_mode & 0o777 == mode
    assert old.read_bytes() != b"old"


def test_the_owner_and_group_are_kept_or_the_group_loses_its_rights(old, monkeypatch):
    if os.geteuid():
        pytest.skip("only an administrator can make another's file")
    os.chown(old, 1234, 5678)
    old.chmod(0o640)
    writing.save_text(old, "new")
    assert (old.stat().st_uid, old.stat().st_gid, old.stat().st_mode & 0o777) == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", failing(errno.EPERM))
    writing.save_text(old, "newer")
    assert old.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("target", ["old.out", "absent.out"])
def test_a_link_is_written_through(write, old, target):
    (link := old.with_name("link")).symlink_to(target)
    write(link)
    assert link.readlink() == Path(target)
    assert old.with_name(target).read_bytes() not in (b"old", b"")


def failing(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_failed_write_names_its_file_and_loses_nothing(write, old, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(OSError, match=r"Cannot write .*old\.out: No space left"):
        write(old)
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


def test_a_read_only_file_is_refused(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: path != old)  # no mode stops an administrator
    with pytest.raises(PermissionError, match=r"old\.out: it is read-only"):
        writing.save_text(old, "new")
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "not an ordinary file"),
        (lambda path: path.symlink_to(path), "not an ordinary file"),
        (lambda path: path.symlink_to("absent/out.csv"), "no folder"),
    ],
)
def test_what_cannot_be_replaced_is_refused_before_the_work(tmp_path, make, cause):
    make(path := tmp_path / "out.csv")
    with pytest.raises(OSError, match=cause):
        writing.check_output_path("--out", path, [".csv"])


ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


def share_with_one_user(path, attribute):
    """The owner and user 1234 may read and write; the group and others may not."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's access control lists")
    entries = (0x01, 6, -1), (0x02, 6, 1234), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, acl)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip("this file system has no access control lists")
    return acl


def test_an_access_control_list_is_kept(write, old):
    acl = share_with_one_user(old, ACCESS_ACL)
    write(old)
    assert old.read_bytes() != b"old"
    assert os.getxattr(old, ACCESS_ACL) == acl


def test_the_folders_default_list_gives_no_one_access(write, old):
    old.chmod(0o640)
    share_with_one_user(old.parent, DEFAULT_ACL)
    write(old)
    assert (ACCESS_ACL in os.listxattr(old), old.stat().st_mode & 0o777) == (False, 0o640)


def test_a_file_whose_list_cannot_be_kept_is_not_replaced(old, monkeypatch):
    share_with_one_user(old, ACCESS_ACL)
    monkeypatch.setattr(os, "setxattr", failing(errno.EPERM))
    with pytest.raises(PermissionError, match=r"Cannot write .*old\.out"):
        writing.save_text(old, "new")
    assert old.read_bytes() == b"old"


def test_a_file_system_without_such_lists_is_written_to(old, monkeypatch):
    monkeypatch.setattr(os, "listxattr", failing(errno.ENOTSUP), raising=False)
    writing.save_text(old, "new")
    assert old.read_bytes() == b"new"


def test_a_group_that_was_shut_out_stays_shut_out(old, monkeypatch):
    if os.geteuid():
        pytest.skip("only an administrator can make another's file")
    os.chown(old, 1234, 5678)
    old.chmod(0o604)
    monkeypatch.setattr(os, "chown", failing(errno.EPERM))
    writing.save_text(old, "new")
    assert old.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("name", ["z;=2*3;", "z; @A1;", 'z;"+2', "-z;;-1", "z\t=2\n=3", " =2"])
def test_no_part_of_a_name_becomes_a_formula(tmp_path, name, separator):
    writing.save_csv(path := tmp_path / "out.csv", [["first", name], [name, 1.5]])
    rows = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator)
    starts = {cell.lstrip(' "')[:1] for row in rows for cell in row}
    assert not starts & set("=+-@")
