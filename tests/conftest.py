import os

os.environ["NBGRAPH_STRICT"] = "1"  # Before nbgraph is imported: a fallback then raises what it would hide.

import pytest
from harness import Notebook
from s3 import Bucket


@pytest.fixture(autouse=True, scope="session")
def away_from_the_users_files(tmp_path_factory):
    root = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("NBGRAPH_HOME", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
            patch.setenv(name, str(root / name.lower()))
        for name in ("NBGRAPH_SHARED", "NBGRAPH_SHARED_KEY"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def open_notebook(tmp_path):
    """Opens notebooks in one folder and on one store, each on a kernel of its own."""
    opened = []

    def open_one(name="analysis.ipynb", root=tmp_path, **how):
        root.mkdir(exist_ok=True)
        opened.append(Notebook(root, name, **how))
        return opened[-1]

    yield open_one
    for each in opened:
        if each.manager.has_kernel:
            each.stop()


@pytest.fixture
def notebook(open_notebook):
    return open_notebook()


@pytest.fixture(scope="session")
def bucket():
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield Bucket(f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    server.stop()
