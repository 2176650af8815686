"""No secret reaches the disk, and what only looks like one costs no result."""

import base64
import pickle

import pytest

from nbgraph.values.digests import digest_bytes, digest_of

SECRET = "Zq8-marmalade-41x"


def files_with(notebook, secret):
    data = secret.encode() if isinstance(secret, str) else secret
    return [path.name for path in notebook.home.rglob("*") if path.is_file() and data in path.read_bytes()]


def assert_no_trace_of(notebook, secret):
    notebook.ask("%graph log")
    plain_digests = digest_bytes(pickle.dumps(secret, 5)), digest_of("env", secret)
    assert [files_with(notebook, each) for each in (secret, *plain_digests)] == [[], [], []]


def test_getpass_and_the_environment(open_notebook):
    notebook = open_notebook(env={"SHOP_API_TOKEN": "t0ken-t0ken-t0ken", "REGION": "far-north-region"})
    notebook.answers = ["hunter2-hunter2"]
    notebook.run("%%node ask\nimport base64, getpass, os\npassword = getpass.getpass()")
    notebook.run("%%node login\nlogin = {'basic': base64.b64encode(b'me:' + password.encode())}")
    notebook.run("%%node large --on process\nlarge = [os.environ['SHOP_API_TOKEN'], 'x' * 3_000_000]")
    notebook.run("%%node shown --effect\nprint(password)\nsent = password")
    notebook.run("%%node region\nos.environ['ZONE'] = os.environ['REGION']")
    notebook.run("%%node length\nlength = len(password) + len(os.environ['SHOP_API_TOKEN'])")

    assert_no_trace_of(notebook, "hunter2-hunter2")
    assert_no_trace_of(notebook, "t0ken-t0ken-t0ken")
    assert files_with(notebook, base64.b64encode(b"me:hunter2-hunter2")) == files_with(notebook, "far-north") == []
    assert notebook["large[0], sent"] == ("t0ken-t0ken-t0ken", "hunter2-hunter2")
    assert (notebook.home / "cache").stat().st_mode & 0o777 == 0o700


SOURCES = {
    "constant": f"API_TOKEN = {SECRET!r}\nheld = API_TOKEN",
    "computed": "dbPassword = open('note.txt').read().strip()\nheld = dbPassword",
    "url": f"held = 'postgresql://user:{SECRET}@db/shop'",
    "built url": "held = f\"postgresql://user:{open('note.txt').read().strip()}@db/shop\"",
    "keyword": f"def held(): return dict(user='me', password={SECRET!r})",
    "comment": f"# api_key = {SECRET!r}\ndef held(): pass",
    "json": "held = __import__('json').load(open('settings.json'))",
    "attribute": "class Login: pass\nheld = Login()\nheld.client_secret = open('note.txt').read().strip()",
    "header": "held = {'Authorization': 'Bearer ' + open('note.txt').read().strip()}",
    "dotenv": "held = dict(line.split('=') for line in open('.env').read().split())",
    "module": "import settings\nheld = settings.ACCESS_KEY",
    "output": "held = print(open('settings.json').read())",
}
ELSEWHERE = [(source, where) for source in ("constant", "computed", "dotenv") for where in ("process", "plain")]


@pytest.mark.parametrize(("source", "where"), [*((source, "node") for source in SOURCES), *ELSEWHERE])
def test_a_secret_is_recognised(notebook, source, where):
    notebook.write("note.txt", f"{SECRET}\n")
    notebook.write("settings.json", f'{{"db": [{{"password": "{SECRET}"}}]}}')
    notebook.write(".env", f"STRIPE_SECRET={SECRET}\n")
    notebook.write("settings.py", "ACCESS_KEY = open('note.txt').read().strip()")
    header = {"node": "%%node source\n", "process": "%%node source --on process\n", "plain": ""}[where]

    said = notebook.run(header + SOURCES[source]).text
    notebook.run("%%node copy\ncopy = [str(held), 'x' * 100_000]")
    notebook.run("%%node pay --effect --key 1\nreceipt = str(held)")
    notebook.run("%%node innocent\nsize = len(str(held)) > 1")

    assert_no_trace_of(notebook, SECRET)
    assert where == "plain" or "not stored · it " in said
    notebook.restart()
    assert "innocent" not in notebook.ran and "pay" not in notebook.ran


@pytest.mark.slow
def test_nothing_that_dotenv_values_returns_is_stored(notebook):
    pytest.importorskip("dotenv")
    notebook.write(".env", "\ufeffexport SHOP='an ordinary phrase' # note\r\nMAPS=\"k9f3Kd02mfLq8xZp77\"\r\n")

    said = notebook.run("%%node config\nfrom dotenv import dotenv_values\nconfig = dotenv_values('.env')").text
    notebook.run("%%node url\nurl = 'https://maps/?k=' + config['MAPS']")

    assert "not stored · it reads .env" in said
    assert files_with(notebook, "ordinary phrase") == files_with(notebook, "k9f3Kd02mfLq8xZp77") == []


@pytest.mark.parametrize("header", ["%%node export\n", ""], ids=["by a node", "by a plain cell"])
def test_what_is_recognised_late_is_erased(notebook, header):
    notebook.run(f"%%node k\nimport os\nk = {SECRET!r}")
    notebook.run("%%node earlier\nold = [k, 1]")
    notebook.restart()
    notebook.run("%%node earlier\nold = [k, 2]\nos.environ['COPY'] = k")
    notebook.run("%%node large\nlarge = ['x' * 200_000, k]\nprint('x' * 100_000, k)")
    notebook.run("%%node pay --effect --key 1\nreceipt, number = [k, 'x' * 100_000], 7\nprint(k)")
    notebook.run("%%node slow\nsize = len(k)")
    assert files_with(notebook, SECRET)

    notebook.run(f"{header}os.environ['OPENAI_API_KEY'] = k")

    assert_no_trace_of(notebook, SECRET)
    assert "OPENAI_API_KEY" in notebook["__import__('nbgraph').status().reason['k']"]
    notebook.restart(run_all=False)
    notebook.run(notebook.cells["k"], ticks=False)
    assert_no_trace_of(notebook, SECRET)
    notebook.restart()
    assert ({"slow", "pay"} & set(notebook.ran), notebook["number, large[1]"]) == (set(), (7, SECRET))


def test_an_approver_is_not_shown_a_secret(notebook):
    notebook.run(f"%%node login\nlogin = {{'user': 'me', 'password': {SECRET!r}}}")

    said = notebook.run("%%node pay --approve\nlen(login)").text

    assert "'user': 'me'" in said and SECRET not in said


def test_what_only_looks_like_a_secret_is_cached(open_notebook):
    env = {"BASIC_AUTH_USER": "work", "DB_PASSWORD": "work", "TOKEN_FILE": "words.txt", "POSTGRES_PASSWORD": "postgres"}
    notebook = open_notebook(env=env)
    notebook.write("words.txt", "that postgres")
    notebook.run(
        "%%node connect\nimport os\nreaches = bool(os.environ['DB_PASSWORD'] and os.environ['BASIC_AUTH_USER'])"
    )
    names = "PAD_TOKEN, SORT_KEY, token_pattern = '<pad>', 'customer_id', 'w+w+w+'\ndtypes = {'password': 'string'}"
    notebook.run(f"%%node words\nwords = open('words.txt').read().split()\nfor token in words: pass\n{names}")
    notebook.run("%%node connector\ndef connect(user, password=None): return f'db://{user}:{password}@host'")
    notebook.run("%%node path\npath = os.path.abspath('words.txt')")

    notebook.restart()

    assert notebook.ran == []


def test_a_node_that_is_too_large_to_store_says_so(notebook):
    notebook.run("%config NBGraph.cache_limit = 1_000_000")

    assert "not stored · it is larger than" in notebook.run("%%node big\nbig = b'x' * 2_000_000").text
