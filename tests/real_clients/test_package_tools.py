"""Real tools reach the test's servers through the proxy, over HTTP and over HTTPS."""

import io
import json
import os
import shutil
import ssl
import subprocess
import sys
import tarfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from tests.real_clients import cache
from tests.support.sandboxes import inside
from tests.support.world import write_tree

_HOST = "packages.test"
_TRUST = "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "NODE_EXTRA_CA_CERTS"


class Files(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


@pytest.fixture
def served(world):
    (folder := world.base / "served").mkdir()
    return folder


@pytest.fixture
def on_both(world, network, served):
    """Run a script once for each scheme, with `$URL` set, and return what it printed."""
    openssl = partial(subprocess.run, cwd=world.base, check=True, capture_output=True)
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    openssl(f"{new} -subj /CN=test -keyout ca.key -out root/ca.crt".split())
    extensions = f"-addext subjectAltName=DNS:{_HOST} -addext basicConstraints=CA:false"
    signed = f"-subj /CN={_HOST} -CA root/ca.crt -CAkey ca.key -keyout site.key -out site.crt"
    openssl(f"{new} {extensions} {signed}".split())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(world.base / "site.crt", world.base / "site.key")
    network.web(_HOST, 80, handler := partial(Files, directory=served))
    network.web(_HOST, 443, handler, tls)
    world.env |= dict.fromkeys(_TRUST, str(world.root / "ca.crt"))
    world.configure(f'hold = 0\nhosts = ["{_HOST}"]')

    def run(script):
        each = f"URL=$scheme://{_HOST}; mkdir /tmp/$scheme; cd /tmp/$scheme; {script}"
        return inside(world, f"set -e; for scheme in http https; do {each}; done")

    return run


def test_curl(on_both, served):
    write_tree(served, {"a.txt": "fetched\n"})
    done = on_both("curl -sS $URL/a.txt $URL/a.txt; curl -sSv https://other.test 2>&1 | grep '< H'")
    assert done.stdout.count("fetched\n") == 4 and done.stdout.count("403 Writegate") == 2


def test_git(on_both, served, world, git):
    write_tree(served, {"repo/a.txt": "cloned\n"})
    commit = "git -c user.name=Test -c user.email=test@example.com commit -qm start"
    script = f"git init -q; git add .; {commit}; git update-server-info"
    subprocess.run(["sh", "-ec", script], cwd=served / "repo", env=world.env, check=True)
    assert on_both("git clone -q $URL/repo/.git copy; cat copy/a.txt").stdout == "cloned\n" * 2


@pytest.mark.parametrize(
    "install",
    [
        f"pip install --disable-pip-version-check --no-cache-dir --trusted-host {_HOST}",
        f"uv pip install --no-cache --python {sys.executable}",
    ],
    ids=["pip", "uv"],
)
def test_python_installers(on_both, served, install):
    name = "made_up-1.0-py3-none-any.whl"
    write_tree(served, {"simple/made-up/index.html": f'<a href="/{name}">{name}</a>'})
    with zipfile.ZipFile(served / name, "w") as wheel:
        wheel.writestr("made_up.py", "# installed\n")
        about = "made_up-1.0.dist-info"
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: made-up\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")
    command = f"{sys.executable} -m {install} -q --index-url $URL/simple --target . made-up"
    assert on_both(f"{command}; cat made_up.py").stdout == "# installed\n" * 2


def test_npm(on_both, served):
    about = {"name": "made-up", "version": "1.0.0"}
    with tarfile.open(served / "made-up.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(data := json.dumps(about).encode())
        archive.addfile(member, io.BytesIO(data))
    for scheme in ("http", "https"):
        versions = {"1.0.0": about | {"dist": {"tarball": f"{scheme}://{_HOST}/made-up.tgz"}}}
        write_tree(served, {f"{scheme}/made-up": json.dumps(about | {"versions": versions})})
    flags = "--loglevel=error --no-audit --no-fund --no-update-notifier --cache cache --prefix ."
    done = on_both(f"npm install {flags} --registry $URL/$scheme/ made-up >&2; ls node_modules")
    assert done.stdout == "made-up\n" * 2


_FETCH = """
const text = async (...request) => (await fetch(...request)).text();
const own = require("http").createServer((_, response) => response.end("own"));
own.listen(0, "127.0.0.1", async () => {
  const url = `${process.argv[2]}/a.txt`;
  console.log(await text(url), await text(new Request(url)), await text(url, { method: "HEAD" }));
  console.log(await text(`http://127.0.0.1:${own.address().port}`));
  console.log(await text("https://other.test").catch(() => "refused"));
  process.exit();
});
"""


@pytest.mark.parametrize("node", [shutil.which("node"), cache.node()], ids=["system", "pinned"])
def test_nodes_fetch(on_both, served, world, node):
    """The system's Node may be one from before 22.21, which ignores the proxy variables."""
    write_tree(served, {"a.txt": "fetched"})
    world.write({"fetch.cjs": _FETCH})
    world.env["PATH"] = os.pathsep.join((os.path.dirname(node), world.env["PATH"]))
    done = on_both(f"node {world.root}/fetch.cjs $URL")
    assert done.stdout == "fetched fetched \nown\nrefused\n" * 2
    assert "Warning" not in done.stderr
