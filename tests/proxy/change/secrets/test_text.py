import json

import pytest

from proxy.change.secrets.masking import mask_credentials, mask_values, without_credentials
from proxy.change.secrets.text import find_credentials, holds_credential
from tests.support.credentials import github_token, private_key, random_text

KEY = random_text(32)


def found(text, **how):
    return [text[start:end] for start, end in find_credentials(text, **how)]


def test_a_credential_is_found_exactly_in_any_text():
    cases = {
        "see {} here": [github_token(), "sk-" + "ant-" + KEY, "AK" + "IA" + "Q7" * 8],
        "curl -H 'x: {}'": ["ey" + f"J{KEY}.ey" + f"J{KEY}.{KEY}", "xo" + f"xb-12-{KEY}"],
        'const apiKey = "{}";': [KEY, "0a1b2c3d" * 4],
        '{{"client_secret": "{}"}}': [KEY],
        "AWS_SECRET_ACCESS_KEY={}\n": [KEY + "/+ab"],
        "postgres://app:{}@db/shop": ["hunter2", "p@ss1"],
        "url = https://{}@example.com/a.git": [KEY],
        "extraheader = AUTHORIZATION: basic {}": [KEY + "=="],
        "before\n{}\nafter": [private_key().strip()],
        '{{"pem": "{}"}}': [json.dumps(private_key().strip())[1:-1]],
    }
    for template, secrets in cases.items():
        for secret in secrets:
            for settings in (False, True):
                assert found(template.format(secret), settings=settings) == [secret]


def test_ordinary_source_code_holds_none():
    for line in [
        "token = self.next_token_in_the_stream",
        'password = request.form["password"]',
        "secret_key = loadSecretKeyFromVault2(name)",
        'TOKEN_HEADER = "X-Authentication-Token"',
        'api_key = "your-api-key-goes-here"',
        "postgres://user:password@localhost, redis://:${PASSWORD}@cache, ssh://git@host",
        f'checksum = "{KEY}"; cache_key = "{KEY}"; publicKeyToken = "{KEY}"',
        'HEADER = "-----BEGIN ' + 'PRIVATE KEY-----"',
        'class="sk-fading-circle-with-a-long-name"',
    ]:
        assert not holds_credential(line.encode()), line


def test_in_settings_any_literal_value_counts():
    for template in [
        "//registry.example/:_authToken={}\n",
        '"//registry.example/:_authToken" "{}"\n',
        "password = {}\n",
        "export NPM_TOKEN='{}' # mine\n",
        "set -gx OPENAI_API_KEY {}\n",
        "npmAuthToken: {}\n",
        "index-url = https://me:{}@example.com/simple\n",
    ]:
        assert mask_credentials(template.format("secret"), "", settings=True) == template.format("")


def test_in_settings_references_and_switches_stay():
    for line in [
        "_authToken=${NPM_TOKEN}",
        'export GH_TOKEN="$(gh auth token)"',
        "set -x GH_TOKEN (gh auth token)",
        "always-auth=true",
        "export PATH=/opt/bin:$PATH SSH_KEY=~/.ssh/id",
        "signingkey = ABCDEF12",
        "# the token goes here",
        "bindkey -e",
        "[credential]\n\thelper = store",
    ]:
        assert found(line, settings=True) == [], line


def test_a_secret_files_lines_keep_only_their_names():
    lines = [
        "A=1\r\n",
        "export B = 'x y'\n",
        '  "c": "d",\n',
        "\n",
        "# old one\n",
        "abc=\n",
        "E=\n",
    ]
    assert "".join(map(mask_values, lines)) == (
        'A=********\r\nexport B = ********\n  "c": ********\n\n********\n********\nE=\n'
    )


@pytest.mark.proof
@pytest.mark.parametrize("settings", [False, True])
def test_repeated_beginnings_do_not_take_quadratic_time(settings):
    """A quadratic search of any of these would outlast the test's deadline."""
    header = "-----BEGIN " + "PRIVATE KEY-----"
    for part in ["monkey=", "key", "eyJ-", "sk-", "://a:", ":a@", header, "SG.", "pass ", " "]:
        text = f"://{part * (100_000 // len(part))}\n'\n{github_token()}"
        assert found(text, settings=settings)[-1] == github_token()


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_loses_its_token_and_keeps_its_encoding(codec):
    form = '\ufeff_authToken={0}\r\nuser = "me:{0}"\r\nname=Zoë\r\n'
    data = form.format("made-up").encode(codec)
    assert holds_credential(data, settings=True)
    assert without_credentials(data, settings=True) == form.format("").encode(codec)
