from proxy.change.secrets.files import is_secret_file
from tests.support.credentials import github_token, private_key


def test_secret_files_are_known_by_name():
    secret = """.env api/.ENV.local prod.env id_ed25519 config/master.key a.p12 .netrc .dev.vars
        .aws/credentials secrets.yaml terraform.tfstate .ssh/work"""
    ordinary = """.env.example .env.local.sample example.env .env.d.ts id_rsa.pub env.py secrets.py
        .environment .env/bin/python .ssh/config keyboard.json README.md"""
    assert [
        path for path in (*secret.split(), ".env copy") if not is_secret_file(path, bytes)
    ] == []
    assert [path for path in ordinary.split() if is_secret_file(path)] == []


def test_content_decides_where_the_name_leaves_doubt():
    assert is_secret_file("tls.pem", private_key().encode)
    assert not is_secret_file("tls.pem", lambda: b"-----BEGIN CERTIFICATE-----\nabc\n")
    assert is_secret_file(".npmrc", lambda: b"//registry.example/:_authToken=abc\n")
    assert not is_secret_file(".npmrc", lambda: b"save-exact=true\n")
    assert not is_secret_file("locales/en/auth.json", lambda: b'{"password": "Password"}')
    assert is_secret_file("auth.json", f'{{"example.com": "{github_token()}"}}'.encode)
    assert is_secret_file("tls.pem")
    assert is_secret_file("a/.git/config", lambda: b"\turl = https://me:abc@example.com/a\n")
    assert not is_secret_file(".git/config", lambda: b"\turl = ssh://git@example.com/a\n")
