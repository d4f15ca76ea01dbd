from proxy.change.secrets.variables import is_credential_variable
from tests.support.credentials import github_token, private_key, random_text


def test_a_credential_is_known_by_its_name():
    names = """GITHUB_TOKEN PGPASSWORD MYSQL_PWD DB_PASS STRIPE_KEY AWS_ACCESS_KEY_ID
        AWS_SECRET_ACCESS_KEY npm_config__authToken BW_SESSION GH_PAT TF_TOKEN_app_terraform_io
        GOOGLE_APPLICATION_CREDENTIALS OPENAI_API_KEY_2 REDISCLI_AUTH my_secret SECRET_KEY_BASE"""
    assert [name for name in names.split() if not is_credential_variable(name, "1234")] == []


def test_a_credential_is_known_by_its_value():
    for value in [
        github_token(),
        private_key(),
        random_text(40),
        "postgres://app:password@db/shop",
        "Server=db;User Id=sa;Password=hunter2;",
        "-Xmx1g -Dhttp.proxyPassword=hunter2",
    ]:
        assert is_credential_variable("THING", value), value
    assert is_credential_variable("https_proxy", "me:made-up@proxy.test:3128")


def test_ordinary_variables_are_not_credentials():
    ordinary = {
        "PWD": "/home/me/tokens",
        "OLDPWD": "/home/me",
        "PATH": f"/nix/store/{random_text(32).lower()}-git/bin:/usr/bin",
        "TMPDIR": f"/var/folders/zz/{random_text(30)}/T/",
        "GIT_AUTHOR_NAME": "Me",
        "GIT_CONFIG_KEY_0": "user.name",
        "GIT_ASKPASS": "/usr/bin/ask",
        "GITHUB_SHA": "0a1b2c3d4e" * 4,
        "XAUTHORITY": "/run/x",
        "XDG_SESSION_ID": "12",
        "DESKTOP_SESSION": "gnome",
        "KEYTIMEOUT": "20",
        "TOKENIZERS_PARALLELISM": "false",
        "MAX_THINKING_TOKENS": "8000",
        "PASSWORD_STORE_DIR": "/home/me/pass",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
        "STRIPE_PUBLISHABLE_KEY": "pk_1",
        "USE_AUTH": "true",
        "https_proxy": "http://me@proxy.test:3128",
        "EMPTY_TOKEN": "",
        "DATABASE_URL": "postgres://app@localhost:5432/shop",
        "LS_COLORS": "rs=0:di=01;34:*.key=00;90:*.pat=01;35:",
    }
    assert [name for name, value in ordinary.items() if is_credential_variable(name, value)] == []
