"""Two homes, each with a checkout of its own, and a shared cache in a folder or on moto's S3 server."""

import os
import pickle
import shutil
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest
from command_line import Folder

KEY = "made-up-team-key-0123456789"
IMPORTS = "%%node imports\nimport glob, os, random\nimport numpy as np"
FIT = "%%node fit\nweights = slow('fit', np.full(100_000, int(open('n.txt').read())))\nprint('fitted')"
ON_S3 = pytest.param("s3", marks=[pytest.mark.slow, pytest.mark.xdist_group("s3")])


class InFolder:
    def __init__(self, root):
        self.root, self.env = root, {"NBGRAPH_SHARED": str(root)}

    def files(self):
        return {str(path.relative_to(self.root)): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def write(self, name, data):
        (self.root / name).unlink() if data is None else (self.root / name).write_bytes(data)


class InBucket:
    def __init__(self, bucket):
        self.client, self.prefix = bucket.client, f"{os.urandom(4).hex()}/"
        self.env = bucket.env | {"NBGRAPH_SHARED": f"s3://data/{self.prefix}"}

    def files(self):
        keys = (each["Key"] for each in self.client.list_objects(Bucket="data", Prefix=self.prefix).get("Contents", ()))
        read = {key: self.client.get_object(Bucket="data", Key=key)["Body"].read() for key in keys}
        return {key.removeprefix(self.prefix): data for key, data in read.items()}

    def write(self, name, data):
        at = {"Bucket": "data", "Key": self.prefix + name}
        self.client.delete_object(**at) if data is None else self.client.put_object(**at, Body=data)


@pytest.fixture
def store(request, tmp_path):
    is_bucket = getattr(request, "param", "folder") == "s3"
    return InBucket(request.getfixturevalue("bucket")) if is_bucket else InFolder(tmp_path / "team")


@pytest.fixture
def person(open_notebook, store, tmp_path):
    def open_one(name, *cells, **env):
        own = {"NBGRAPH_SHARED_KEY": KEY, "HOME": str(tmp_path / name), "USER": name}
        notebook = open_notebook(root=tmp_path / name, env=store.env | own | env)
        notebook.write("n.txt", "7")
        notebook.said, notebook.did = "", []
        for cell in (IMPORTS, *cells):
            notebook.said += notebook.run(cell, ticks=False).text
            notebook.did += notebook.ran
        return notebook

    return open_one


in_both = pytest.mark.parametrize("store", ["folder", ON_S3], indirect=True)


@in_both
def test_a_colleague_restores_what_was_pushed_and_nothing_before(person, store):
    ada = person("ada", FIT, "%%node quick\ntotal = int(weights.sum())")
    assert store.files() == {}

    said = ada.ask("%graph push").text
    sent = store.files()
    ben = person("ben", FIT)

    assert "fit  80" in said and "quick" not in said and "sent 80" in said
    assert (ben.did, ben["int(weights.sum())"]) == ([], 700_000)
    assert "fitted" in ben.said and "nbgraph:" not in ben.said
    assert "it came from the shared cache" in ben.ask("%graph why fit").text
    for each in (ada, ben):
        assert "already there: `fit`" in each.ask("%graph push").text
    assert store.files() == sent

    ben.write("n.txt", "8")
    ben.ask("%graph run")
    assert (ben.ran, ben["int(weights[0])"]) == (["fit"], 8)
    assert ben.states["fit"] == "fresh" and "not cached" not in ben.ask("%graph why fit").text
    ben.write("n.txt", "7")
    ben._env["NBGRAPH_SHARED"] = ""
    ben.restart()
    assert (ben.ran, ben["int(weights[0])"]) == ([], 7)


def test_slow_lines_draws_branches_and_many_files_follow(person):
    cells = [
        "%%node split\nseed = random.random()",
        "%%node train\nmodel = slow('train', [seed])\ntitle = 'one'",
        "%%node fan --each 'n in range(3)'\ntick('fan')\n__import__('time').sleep(0.05)\nsquare = n * n",
        "%%node many\ntotal = slow('many', sum(len(open(f).read()) for f in sorted(glob.glob('data/*'))))",
    ]

    def open_one(name, last="x"):
        notebook = person(name)
        for number in range(300):
            notebook.write(f"data/{number:03}", last if number == 299 else "x")
        notebook.ask("__import__('time').sleep(0.05)")  # Until their stamps can be trusted.
        return notebook

    ada, ben, cy = open_one("ada"), open_one("ben"), open_one("cy", last="xx")
    for cell in cells:
        ada.run(cell, ticks=False)
    ada.ask("%graph push")

    for cell in cells:
        ben.run(cell.replace("'one'", "'two'"), ticks=False)
        assert ben.ran == []
    assert ben["model, title, square, total"] == (ada["model"], "two", [0, 1, 4], 300)
    cy.run(cells[-1], ticks=False)
    assert (cy.ran, cy["total"]) == (["many"], 301)
    assert "data/299 changed" in cy.ask("%graph why many").text


def test_the_latest_of_many_results_of_one_node_is_found(person):
    ada = person("ada", FIT)
    for number in range(20):
        ada.write("n.txt", str(26 - number))
        ada.ask("%graph cache clear\n%graph run\n%graph push")
    assert person("ben", FIT).did == []


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@in_both
def test_what_is_forged_cut_or_half_uploaded_is_a_miss_with_one_warning_and_is_mended(person, store, tmp_path):
    from nbgraph.store.records import pack

    person("ada", FIT).ask("%graph push")
    sent, ben = store.files(), person("ben")
    bomb = Bomb(tmp_path / "exploded")
    faults = [
        ("entries", lambda data: data[: data.index(b"\n") + 1] + pack(bomb)),
        ("entries", lambda data: data[: len(data) // 2]),
        ("blobs", lambda data: pickle.dumps(bomb).ljust(len(data))),
        ("blobs", lambda data: data[:1000]),
        ("blobs", lambda data: None),
    ]
    for part, damage in faults:
        for name, data in sent.items():
            store.write(name, damage(data) if f"/{part}/" in name else data)
        ben.ask("%graph cache clear\n%reload_ext nbgraph")
        ben.run(IMPORTS, ticks=False)

        said = ben.run(FIT, ticks=False).text

        assert (ben.ran, ben["int(weights[0])"], said.count("forged, cut or missing")) == (["fit"], 7, 1)
        assert not bomb.path.exists()
    ben.ask("%graph push")
    assert person("cy", FIT).did == []


def test_without_the_teams_key_nothing_is_read_or_sent(person, store):
    person("ada", FIT).ask("%graph push")
    sent = store.files()
    keyless, stranger = person("ben", FIT, NBGRAPH_SHARED_KEY=""), person("cy", FIT, NBGRAPH_SHARED_KEY="another")

    assert (keyless.did, keyless.said.count("NBGRAPH_SHARED_KEY is not set")) == (["fit"], 1)
    assert (stranger.did, stranger.said.count("signed with another")) == (["fit"], 1)
    keyless.ask("%graph push", fails="NBGRAPH_SHARED_KEY is not set")
    assert store.files() == sent


@in_both
def test_secrets_no_store_results_and_effects_are_never_sent(person, store):
    ada = person(
        "ada",
        "%%node holds\nheader = slow('a', 'Bearer ' + os.environ['API_TOKEN'])",
        "%%node uses\nsize = slow('b', len(os.environ['API_TOKEN']))",
        "%%node private --no-store\nnote = slow('c', 'private-' + 'marker')",
        "%%node pay --effect\nreceipt = slow('d', 'paid-' + 'marker')",
        "%%node open\nvalue = slow('e', 'open-' + 'marker')",
        API_TOKEN="made-up-0123456789",
    )

    said = ada.ask("%graph push").text

    everything = b"".join(store.files().values())
    assert b"open-marker" in everything
    assert not [text for text in (b"made-up", b"private-marker", b"paid-marker") if text in everything]
    assert sum("/entries/" in name for name in store.files()) == 2  # The node `open`, and its slow line.
    assert all(f"not sent: `{node}`" in said for node in ("holds", "uses", "private", "pay"))


def test_why_says_which_package_or_platform_differs(person, store, tmp_path):
    def site(version):
        (folder := tmp_path / version / "site-packages" / f"tool-{version}.dist-info").mkdir(parents=True)
        (folder / "RECORD").write_text("tool.py,,")
        (folder.parent / "tool.py").write_text("def work():\n    return 1")
        return str(folder.parent)

    cell = "%%node fit\nimport tool\nvalue = slow('fit', tool.work())"
    person("ada", cell, PYTHONPATH=site("1.0")).ask("%graph push")
    ben = person("ben", cell, PYTHONPATH=site("2.0"))
    assert ben.did == ["fit"]
    assert "tool-1.0 there, and tool-2.0 here" in ben.ask("%graph why fit").text

    for path in store.root.rglob("*cpython*"):
        path.rename(path.with_name(path.name.replace("cpython", "otherpy")))
    cy = person("cy", cell, PYTHONPATH=str(tmp_path / "1.0/site-packages"))
    assert cy.did == ["fit"]
    assert "has results only for otherpy-3" in cy.ask("%graph why fit").text


class Throttle:
    """A server on loopback that passes requests on, and their answers slowly or never."""

    def __init__(self, url, pause):
        self.listener, self.connections = socket.create_server(("127.0.0.1", 0)), 0
        self.url, self._port, self._pause = (
            f"http://127.0.0.1:{self.listener.getsockname()[1]}",
            url.split(":")[-1],
            pause,
        )
        self.passed, self._closed = 0, threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                self.connections += 1
                server = socket.create_connection(("127.0.0.1", int(self._port)))
                for how in ((client, server, 0), (server, client, self._pause)):
                    threading.Thread(target=self._copy, args=how, daemon=True).start()

    def _copy(self, source, target, pause):
        with suppress(OSError), closing(target):
            while (data := source.recv(2**16)) and not self._closed.wait(pause):
                self.passed += len(data)
                target.sendall(data)

    def close(self):
        self._closed.set()
        self.listener.close()


@pytest.mark.parametrize("store", [ON_S3], indirect=True)
def test_a_store_that_hangs_is_asked_once_and_a_fetch_that_is_slower_than_computing_is_given_up(person, store, bucket):
    large = "%%node large\nnoise = slow('large', np.arange(4_000_000))"
    person("ada", FIT, large).ask("%graph push")

    with closing(Throttle(bucket.url, pause=600)) as hanging:
        ben = person("ben", FIT, large, AWS_ENDPOINT_URL=hanging.url)
        assert (ben.did, ben.said.count("too slow to answer"), hanging.connections) == (["fit", "large"], 1, 1)
        ben.ask("%graph push", fails="too slow to answer")
    with closing(Throttle(bucket.url, pause=0.02)) as narrow:
        cy = person("cy", large, AWS_ENDPOINT_URL=narrow.url)
        assert (cy.did, cy["int(noise[-1])"]) == (["large"], 3_999_999)
        assert narrow.passed < 8_000_000
        assert "would take longer than computing" in cy.ask("%graph why large").text


@pytest.mark.parametrize("address", ["/no/such/drive/team", "nosuch://bucket/team"])
def test_a_store_that_is_not_there_costs_one_warning(person, address):
    ada = person("ada", FIT, NBGRAPH_SHARED=address)
    assert (ada.did, ada.said.count("nbgraph: the shared cache at")) == (["fit"], 1)
    ada.ask("%graph push", fails=f"The shared cache at {address}")


@in_both
def test_two_people_push_at_once(person):
    people = [
        person(name, FIT, f"%%node own\nmine = slow('own', np.full(50_000, {len(name)}))") for name in ("al", "ben")
    ]

    for notebook, sent in [(each, each.send("%graph push", "scratch")) for each in people]:
        assert not notebook.wait(sent).error

    cy = person("cy", FIT, people[0].cells["own"], people[1].cells["own"])
    assert (cy.did, cy["int(weights[0]), int(mine[0])"]) == ([], (7, 3))


def test_the_command_line_pushes_and_a_fresh_machine_restores_also_on_a_worker(tmp_path, store):
    def checkout(name, title):
        (tmp_path / name).mkdir()
        folder = Folder(tmp_path / name)
        folder.env |= {"NBGRAPH_SHARED_KEY": KEY}
        work = f"%%node fit --on process\nimport time\nmodel = time.sleep(0.2) or [1]\ntitle = {title!r}"
        folder.save(f"%load_ext nbgraph\n%config NBGraph.shared = {str(store.root)!r}", work)
        return folder

    ada, ci = checkout("ada", "one"), checkout("ci", "two")
    assert "not sent: `fit` (it is stale)" in ada.nbgraph("push", "nb.ipynb").stdout
    ada.nbgraph("run", "nb.ipynb")
    assert "of 1 node in" in ada.nbgraph("push", "nb.ipynb").stdout

    assert "restored, saved" in ci.nbgraph("run", "nb.ipynb", "--push").stdout
    shutil.rmtree(tmp_path / "ci/home")
    assert "fit: cached" in ci.nbgraph("run", "nb.ipynb").stdout
    del ci.env["NBGRAPH_SHARED_KEY"]
    assert "is not set" in ci.nbgraph("push", "nb.ipynb", exits=1).stderr
