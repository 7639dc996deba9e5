import hashlib
import io
import random
import selectors
import shutil
import socket
import tarfile
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import pytest

from helpers import ROOT, write_domains
from s3dalc import InputError
from s3dalc.backbones import hub
from s3dalc.config.datasets import find_dataset
from s3dalc.core import retry
from s3dalc.data.catalogue.digits import build_digits
from s3dalc.data.catalogue.download import download
from s3dalc.data.catalogue.fetch import fetch
from s3dalc.data.catalogue.layout import read_contents
from s3dalc.data.catalogue.manifest import describe
from s3dalc.data.catalogue.unpack import unpack
from server import serve

CONTENT = b"x" + random.Random(0).randbytes(500_000)
MD5 = hashlib.md5(CONTENT).hexdigest()


def test_dropped_connections_are_resumed(tmp_path):
    with serve({"a": CONTENT}) as server:
        server.most = 200_000
        download([f"{server.url}/a"], tmp_path / "a", MD5)
    assert (tmp_path / "a").read_bytes() == CONTENT
    assert server.starts == sorted(set(server.starts))
    assert len(server.starts) > 2


@pytest.mark.parametrize("resumes", [True, False])
def test_a_failed_download_goes_on_next_time(tmp_path, resumes):
    with serve({"a": CONTENT}) as server:
        server.stop_at = 300_000
        with pytest.raises(InputError, match="data_path"):
            download([f"{server.url}/a"], tmp_path / "a", MD5)
        assert not (tmp_path / "a").exists()
        server.stop_at, server.resumes = None, resumes
        download([f"{server.url}/a"], tmp_path / "a", MD5)
    assert (tmp_path / "a").read_bytes() == CONTENT
    assert (server.starts[-1] > 0) == resumes


def test_with_no_checksum_a_mirror_does_not_go_on_from_anothers_part(tmp_path):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("image", CONTENT[::-1])
    with serve({"a": CONTENT}) as first, serve({"a": archive.getvalue()}) as mirror:
        first.stop_at = 300_000
        download([f"{first.url}/a", f"{mirror.url}/a"], tmp_path / "a", None)
    assert (tmp_path / "a").read_bytes() == archive.getvalue()


@pytest.mark.parametrize(
    ("name", "cause"), [("quota", "quota"), ("wrong", "checksum"), ("gone", "404")]
)
def test_a_bad_reply_is_not_kept_and_a_mirror_is_tried(tmp_path, name, cause):
    with serve({"quota": b"<html>Quota</html>", "wrong": CONTENT[1:], "mirror": CONTENT}) as server:
        with pytest.raises(InputError, match=f"(?s){cause}.*by hand"):
            download([f"{server.url}/{name}"], tmp_path / "a", MD5)
        assert not list(tmp_path.iterdir())
        download([f"{server.url}/{name}", f"{server.url}/mirror"], tmp_path / "a", MD5)
    assert (tmp_path / "a").read_bytes() == CONTENT


def test_members_outside_the_folder_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        zipped.writestr("../out.png", "x")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../out.png"), io.BytesIO())
    with tarfile.open(tmp_path / "link.tar", "w") as tar:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "../a.zip"
        tar.addfile(link)
    for name in ("a.zip", "a.tar", "link.tar"):
        with pytest.raises(InputError, match="outside"):
            unpack(tmp_path / name, tmp_path / "in")
    assert not (tmp_path / "out.png").exists()


def test_the_space_needed_is_checked_before_any_download(store):
    huge = replace(find_dataset("domainnet", ROOT / "datasets"), gigabytes=10**6, files=[])
    with pytest.raises(OSError, match=r"needs 2000000\.0 GB"):
        fetch(huge, None)
    assert not list(store.glob("datasets/*/files"))


@pytest.mark.parametrize("spelling", ["Real World", "Real_World", "RealWorld"])
def test_an_archive_and_its_folder_give_the_same_record(tmp_path, spelling):
    dataset = find_dataset("office_home", ROOT / "datasets")
    write_domains(tmp_path / "top/wrapper", ("Art", "Clipart", "Product", spelling), per_class=1)
    archive = shutil.make_archive(tmp_path / "copy", "gztar", tmp_path / "top")
    first, second = (
        describe(dataset, read_contents(dataset, fetch(dataset, path), False), downloaded=False)
        for path in (archive, str(tmp_path / "top"))
    )
    assert first == second
    assert list(first.domains) == ["Art", "Clipart", "Product", "Real World"]
    assert first.title == "Office-Home (12 images)"
    assert str(tmp_path) not in str(first)


def test_digits_are_the_same_every_time(tmp_path):
    built = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        build_digits(folder)
        built.append({f.relative_to(folder): f.read_bytes() for f in folder.glob("*/*/*")})
    assert built[0] == built[1]
    assert len(set(built[0].values())) == 4000


@pytest.mark.parametrize("left", ["a", "a.part"])
def test_a_damaged_earlier_download_is_fetched_again(tmp_path, left):
    (tmp_path / left).write_bytes(bytes(1000))
    with serve({"a": CONTENT}) as server:
        download([f"{server.url}/a"], tmp_path / "a", MD5)
    assert (tmp_path / "a").read_bytes() == CONTENT


def test_passing_faults_are_retried_after_growing_pauses(tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=pauses.append))
    with serve({"a": CONTENT}) as server:
        server.faults = ["reset", 503, 429]
        download([f"{server.url}/a"], tmp_path / "a", MD5)
        assert (tmp_path / "a").read_bytes() == CONTENT
        assert 0 < pauses[0] < pauses[1] < pauses[2] == pauses[-1]
        server.faults = [503] * 9
        with pytest.raises(InputError, match="503"):
            download([f"{server.url}/a"], tmp_path / "b", MD5)
        assert len(server.faults) == 4


def write_tar(file, members):
    """`members` maps names to bytes, or to a type and the name that it links to."""
    with tarfile.open(file, "w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size, member.mode = len(content), 0o4777
                tar.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                tar.addfile(member)
    return file


def test_a_tar_gives_its_files_and_links_but_no_pipe_or_special_mode(tmp_path):
    links = {"soft": (tarfile.SYMTYPE, "d/a"), "hard": (tarfile.LNKTYPE, "d/a")}
    members = {"d/a": b"x", "pipe": (tarfile.FIFOTYPE, ""), **links}
    unpack(write_tar(tmp_path / "a.tar", members), tmp_path / "in")
    assert [(tmp_path / "in" / name).read_bytes() for name in ("d/a", *links)] == [b"x"] * 3
    assert not (tmp_path / "in/pipe").exists()
    assert not (tmp_path / "in/d/a").stat().st_mode & 0o4111


@pytest.mark.parametrize(
    "members",
    [
        {"up": (tarfile.SYMTYPE, ".."), "up/out": b"x"},
        {"here": (tarfile.SYMTYPE, "."), "here/up": (tarfile.SYMTYPE, "..")},
        {"hard": (tarfile.LNKTYPE, "../a.tar")},
    ],
)
def test_no_link_leads_out_of_a_tar(tmp_path, members):
    with pytest.raises(InputError):
        unpack(write_tar(tmp_path / "a.tar", members), tmp_path / "in")
    assert {path.name for path in tmp_path.iterdir()} == {"a.tar", "in"}


def test_a_later_link_cannot_turn_an_earlier_one_outwards(tmp_path):
    members = {"up": (tarfile.SYMTYPE, "here/.."), "here": (tarfile.SYMTYPE, ".")}
    unpack(write_tar(tmp_path / "a.tar", members), tmp_path / "in")
    assert (tmp_path / "in/up").resolve() == tmp_path / "in"


def test_a_huge_timeout_in_the_environment_does_not_stop_a_backbones_download(monkeypatch):
    def download(repository, name):
        with selectors.DefaultSelector() as waiting:
            ready, other = socket.socketpair()
            waiting.register(ready, selectors.EVENT_WRITE)
            with ready, other:
                waiting.select(hub.constants.HF_HUB_ETAG_TIMEOUT)
        return name

    monkeypatch.setattr(hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(hub, "hf_hub_download", download)
    assert hub.hub_file("resnet18.a1_in1k", hub.WEIGHTS).name == hub.WEIGHTS[0]
