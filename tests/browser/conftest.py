"""One Jupyter server and one Chromium for all the browser tests."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SETTINGS = {
    "apputils-extension/notification": '{"fetchNews": "false", "checkForUpdates": false}',
}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    from browser.lab_page import Server

    home = tmp_path_factory.mktemp("jupyter")
    root = home / "notebooks"
    root.mkdir()
    for name, text in SETTINGS.items():
        file = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(text)
    # An editable install copies the extension once, so the tests serve the checkout's own.
    shutil.copytree(Path(__file__).parents[2] / "js/lab", home / "first/labextensions/nbgraph")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    folders = {f"JUPYTER_{name.upper()}_DIR": str(home / name) for name in ("config", "data", "runtime")}
    folders |= {"IPYTHONDIR": str(home / "ipython"), "NBGRAPH_HOME": str(home / "nbgraph")}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    command += ["--ip=127.0.0.1", f"--port={port}", f"--ServerApp.root_dir={root}"]
    command += ["--LabApp.extension_manager=readonly"]
    with (home / "server.log").open("w") as log:
        environment = os.environ | folders | {"JUPYTER_TOKEN": token, "JUPYTER_PATH": str(home / "first")}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        url = f"http://127.0.0.1:{port}"
        wait_until_up(url, process, home / "server.log")
        yield Server(url, token, root)
    finally:
        process.terminate()
        process.wait(60)


def wait_until_up(url, process, log):
    for _ in range(600):
        assert process.poll() is None, log.read_text()
        try:
            return build_opener(ProxyHandler({})).open(f"{url}/api").close()
        except (URLError, ConnectionError):
            time.sleep(0.1)
    pytest.fail(f"Jupyter did not start:\n{log.read_text()}")


# Playwright keeps an event loop running on this thread, which other modules' tests must not inherit.
@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def lab(browser, server, request):
    from browser.lab_page import LabPage

    context = browser.new_context(viewport={"width": 1400, "height": 1000})
    page = LabPage(context.new_page(), server, re.sub(r"\W", "_", request.node.name))
    yield page
    page.shut_down_kernels()
    context.close()
