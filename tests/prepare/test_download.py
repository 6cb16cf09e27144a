import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from augworth.errors import AugworthError
from augworth.prepare.download import Download, download
from tests.prepare import trees
from tests.prepare.stores import dataset


class LikeZenodo(SimpleHTTPRequestHandler):
    """Refuses a client that does not name itself."""

    def do_GET(self):
        if self.headers["User-Agent"].startswith("augworth/"):
            super().do_GET()
        else:
            self.send_error(403)


@pytest.fixture
def url(tmp_path, monkeypatch):
    """A loopback server of `tmp_path / "served"`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(LikeZenodo, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("tree", [trees.cifar_archive, trees.dcase_zips])
def test_the_spec_is_the_same_before_and_after(tree, url, survey, build, tmp_path):
    keys = tree(tmp_path / "served") | {"url": url, "path": tmp_path / "data"}
    before = survey(keys)
    while pending := dataset(keys).downloads():
        assert "snakemake --cores all paper" in dataset(keys).missing()
        download(pending[0])
        assert dataset(keys).downloads() == pending[1:]
        assert survey(keys).spec == before.spec
    assert dataset(keys).missing() is None
    assert build(keys).attributes.form == before.form


def test_the_official_releases_are_surveyed_without_their_files(survey, tmp_path):
    cifar, dcase = (survey({"type": kind, "path": tmp_path / kind}) for kind in ("cifar100", "dcase2020"))
    assert (cifar.form.shape, cifar.sizes, cifar.classes) == (
        (32, 32, 3),
        {"train": 50000, "test": 10000},
        100,
    )
    assert (dcase.form.shape, dcase.sizes, dcase.classes) == (
        (256, 431, 1),
        {"train": 13962, "test": 2968},
        10,
    )


def test_cifar_is_fetched_and_checked_as_torchvision_does_it(tmp_path):
    from torchvision.datasets import CIFAR100

    from augworth.prepare.sources.cifar100 import CHECKSUMS

    (item,) = dataset({"type": "cifar100", "path": tmp_path}).downloads()
    assert item == Download(CIFAR100.url, CIFAR100.tgz_md5, tmp_path / CIFAR100.filename)
    unpacked = dict(CIFAR100.train_list + CIFAR100.test_list, meta=CIFAR100.meta["md5"])
    assert unpacked.items() <= CHECKSUMS.items()


@pytest.mark.parametrize(("name", "cause"), [("file", "MD5"), ("absent", "404")])
def test_a_failed_download_leaves_nothing(name, cause, url, tmp_path):
    trees.write_files(tmp_path / "served", {"file": b"cut sho"})
    with pytest.raises(AugworthError, match=f"(?s){cause}.*mirror"):
        download(Download(f"{url}/{name}", trees.md5(b"cut short"), tmp_path / "data" / name))
    assert list((tmp_path / "data").iterdir()) == []


def test_a_finished_file_is_kept(url, tmp_path):
    (tmp_path / "file").write_bytes(b"whole")
    download(Download(f"{url}/absent", trees.md5(b"whole"), tmp_path / "file"))
    assert (tmp_path / "file").read_bytes() == b"whole"
