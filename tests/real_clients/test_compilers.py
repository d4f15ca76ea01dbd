"""Real Cargo and Go use the packages that home has, and add one from the test's own registry."""

import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from urllib.parse import unquote

import pytest

from tests.real_clients import cache
from tests.support.networks import Greeter
from tests.support.sandboxes import inside
from tests.support.world import snapshot, write_tree


@pytest.fixture
def registry(network):
    """A web server that has the `files` that the test gives it."""

    class Files(Greeter):
        def do_GET(self):
            body = self.server.files.get(unquote(self.path))
            self.reply(body or b"", status=200 if body else 404)

    server = network.web("registry.test", handler=Files)
    server.files = {}
    return server


def prepare_cargo(world, registry):
    registry.files["/config.json"] = json.dumps({"dl": f"{registry.url}/dl"}).encode()
    for name in ("one", "two"):
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
        with tarfile.open(mode="w:gz", fileobj=(crate := io.BytesIO())) as archive:
            for path, text in {"Cargo.toml": manifest, "src/lib.rs": "pub fn f() {}"}.items():
                member = tarfile.TarInfo(f"{name}-1.0.0/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        checksum = hashlib.sha256(crate.getvalue()).hexdigest()
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
        registry.files[f"/3/{name[0]}/{name}"] = json.dumps(entry).encode()
        registry.files[f"/dl/{name}/1.0.0/download"] = crate.getvalue()
    config = f'[registries.mine]\nindex = "sparse+{registry.url}/"\n'
    write_tree(world.outside, {".cargo/config.toml": config})
    world.write({"Cargo.toml": manifest.replace(name, "shop"), ".gitignore": "target\n"})
    world.write({"src/lib.rs": "pub use one::f;\n"})
    add = "cargo add --registry mine {} && cargo check"
    return cache.RUST_FOLDER, add, "cargo check --offline", {"Cargo.toml", "Cargo.lock"}


def prepare_go(world, registry):
    for name in ("one", "two"):
        module, versions = f"a.test/Me/{name}", f"/a.test/!me/{name}/@v"
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr(f"{module}@v1.0.0/go.mod", f"module {module}\n")
            archive.writestr(f"{module}@v1.0.0/a.go", f"package {name}\n")
        registry.files |= {
            f"{versions}/list": b"v1.0.0\n",
            f"{versions}/v1.0.0.info": b'{"Version": "v1.0.0"}',
            f"{versions}/v1.0.0.mod": f"module {module}\n".encode(),
            f"{versions}/v1.0.0.zip": packed.getvalue(),
        }
    world.env |= {"GOPROXY": registry.url, "GONOSUMDB": "a.test", "GOFLAGS": "-buildvcs=false"}
    write_tree(world.outside, {".config/go/telemetry/mode": "off"})
    world.write({"go.mod": "module shop\n", "a.go": 'package shop\nimport _ "a.test/Me/one"\n'})
    add = "go get a.test/Me/{0} && go build . a.test/Me/{0}"
    return cache.GO_FOLDER, add, "GOPROXY=off go build .", {"go.mod", "go.sum"}


@pytest.mark.parametrize("prepare", [prepare_cargo, prepare_go])
def test_it_builds_offline_and_adds_a_package(world, network, registry, each_bubblewrap, prepare):
    installed, add, build_offline, manifests = prepare(world, registry)
    world.env["PATH"] = f"{installed}/bin:{world.env['PATH']}"
    command = [*network.prefix, "sh", "-ec", f"git init -q; {add.format('one')}; rm -rf target"]
    subprocess.run(command, cwd=world.root, env=world.env, check=True)
    before = snapshot(world.outside)

    script = f"{build_offline} && {add.format('two')} && {build_offline}"
    done = inside(world, script, "--allow-host", "registry.test")
    assert "warning" not in done.stderr, done.stderr
    assert {path.rpartition("/")[2] for one in world.queue() for path in one.paths} == manifests
    assert snapshot(world.outside) == before
    world.cli("try", "--task", 1, "--", "sh", "-c", build_offline, cwd=world.root)
