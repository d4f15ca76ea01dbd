"""List the well-known places in a home folder.

Each pattern is relative to the home folder, and `*` does not match a slash. A pattern is also
applied to the folder that a variable such as `XDG_CONFIG_HOME` puts in place of the usual one.
"""

import os

MOVED_BY_VARIABLE = {
    ".config": "XDG_CONFIG_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".local/share": "XDG_DATA_HOME",
    ".local/state": "XDG_STATE_HOME",
    ".cargo": "CARGO_HOME",
    ".gradle": "GRADLE_USER_HOME",
    ".cache/huggingface": "HF_HOME",
    ".cache/uv": "UV_CACHE_DIR",
    ".cache/pip": "PIP_CACHE_DIR",
    ".cache/go-build": "GOCACHE",
    ".npm": "npm_config_cache",
    ".local/share/pnpm": "PNPM_HOME",
    "go": "GOPATH",
    "go/pkg/mod": "GOMODCACHE",
}


def _under(folder: str, names: str) -> list[str]:
    return [os.path.join(folder, name) for name in names.split()]


# The run's first line names these in this order, so the best known come first.
CREDENTIAL_STORES = (
    *_under("", ".ssh .aws .gnupg .kube .docker .netrc .git-credentials .azure .pgpass .pki"),
    *_under("", ".password-store .vault-token .terraformrc .terraform.d .my.cnf .mylogin.cnf"),
    *_under("", ".authinfo* .boto .s3cfg .oci .aliyun .gsutil .databrickscfg .snowflake .snowsql"),
    *_under("", ".dbt .kaggle .fly .railway .vercel .netlify .wrangler .supabase .doppler .op"),
    *_under("", ".minikube .mc .lpass .age .sops .keychain .putty .subversion/auth .Xauthority"),
    *_under("", ".gem/credentials .cargo/credentials* .composer/auth.json .pulumi/credentials*"),
    *_under("", ".m2/settings-security.xml .huggingface .android/adbkey .ollama/id_* .1password"),
    *_under("", ".electrum .bitcoin .ethereum .foundry/keystores .cloudflared .expo/state.json"),
    *_under(".cache/huggingface", "token stored_tokens"),
    *_under(".config", "gh gcloud hub glab-cli git/credentials op 1Password Bitwarden* keepassxc"),
    *_under(".config", "doctl hcloud scw linode-cli rclone sops age stripe heroku netlify ngrok"),
    *_under(".config", ".wrangler configstore containers/auth.json helm/registry argocd solana"),
    *_under(".config", "pypoetry/auth.toml composer/auth.json github-copilot gopass tea"),
    *_under(".local/share", "keyrings kwalletd python_keyring pki gopass uv/credentials"),
    *_under(".local/share", "com.vercel.cli gem/credentials DBeaverData"),
)
HISTORIES = (
    *_under("", ".*history* .histfile .zsh_sessions .bash_sessions .viminfo .lesshst .mcfly"),
    *_under("", ".ipython/*/history.sqlite .vim/undo* .xsession-errors* .Trash*"),
    *_under("", ".local/share/yadm .config/vcsh/repo.d"),  # These are repositories of dot files.
    *_under(".config", "nushell/history*"),
    *_under(
        ".local/share", "fish/fish_history atuin mcfly nvim/shada klipper Trash recently-used*"
    ),
    *_under(".local/share", "zsh/*history* powershell/PSReadLine"),
    *_under(".local/state", "*history* */*history nvim/shada nvim/undo nvim/swap"),
    *_under(".cache", "*history* zsh/*history* thumbnails tracker* cliphist"),
)
_BROWSERS = "google-chrome* chromium BraveSoftware microsoft-edge* vivaldi* opera* mozilla epiphany"
# These hold logins and private data. Flatpak's are in `.var`, and Snap's in an ordinary folder.
APPLICATION_PROFILES = (
    *_under("", ".mozilla .librewolf .waterfox .zen .floorp .thunderbird .var .wine .steam .mail"),
    *_under(".config", f"{_BROWSERS} Slack discord Signal Element evolution Postman Insomnia"),
    *_under(".cache", f"{_BROWSERS} thunderbird evolution"),
    *_under(".local/share", "qutebrowser epiphany evolution TelegramDesktop"),
    # These belong to editors and agents that are not among the known agents.
    *_under("", ".cursor .continue .aider* .codeium .cline .factory .kiro .vscode-server/data"),
    *_under(".config", "Claude Code Code*OSS Code*Insiders VSCodium Cursor cursor Windsurf goose"),
    *_under(".local/share", "goose amp crush zed/threads"),
)
STORE_VARIABLES = (
    *("GNUPGHOME", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "CLOUDSDK_CONFIG", "HISTFILE"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AZURE_CONFIG_DIR", "PASSWORD_STORE_DIR", "PGPASSFILE"),
    *("NETRC", "GOOGLE_APPLICATION_CREDENTIALS", "SOPS_AGE_KEY_FILE"),
)

# These files may mix settings with a token.
SETTINGS_FILES = (
    *_under("", ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc .condarc .mambarc .gemrc .hgrc"),
    *_under("", ".curlrc .wgetrc .*.cfg .*.conf .*.ini .*.toml .*.yml .*.yaml .*.json .Renviron"),
    *_under("", ".*profile* .bashrc* .bash_* .zshrc* .zshenv* .zlogin .*shrc .aliases .exports"),
    *_under("", ".extra .localrc .envrc .*secrets* .*tokens* .pam_environment .gitconfig*"),
    *_under("", ".bashrc.d/* .zshrc.d/* .profile.d/* .zsh/*.zsh .oh-my-zsh/custom/*.zsh"),
    *_under("", ".pip/pip.conf .cargo/config* .m2/settings.xml .gradle/gradle.properties"),
    *_under("", ".bundle/config .nuget/NuGet/NuGet.Config .conda/*condarc .sbt/.credentials"),
    *_under(".config", "pip/pip.conf uv/uv.toml pnpm/rc pnpm/auth.ini pnpm/config.yaml go/env"),
    *_under(".config", "pypoetry/config.toml pdm/config.toml mise/*.toml npm/npmrc git/config"),
    *_under(".config", "fish/config.fish fish/fish_variables fish/conf.d/* nushell/*.nu"),
    *_under(".config", "zsh/.z* zsh/*.zsh environment.d/* direnv/direnvrc"),
)
SETTINGS_VARIABLES = (
    *("NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PIP_CONFIG_FILE", "UV_CONFIG_FILE"),
    *("CONDARC", "BASH_ENV", "ENV"),
)

# These are relative to an installation of Node or Python, or to an environment of conda.
INSTALLATION_SETTINGS = (
    *("etc/npmrc", "pip.conf", ".condarc", "conda-meta/state", "etc/conda/activate.d/env_vars.sh"),
)
_CONDA = _under("", "miniconda* anaconda* miniforge* mambaforge* micromamba")
# These installations are searched even if they are not on the PATH.
INSTALLATIONS = (*_CONDA, *(f"{top}/envs/*" for top in (*_CONDA, ".conda")), ".nvm/versions/node/*")

# These hold the sources of dot files, whether or not a link leads there.
DOT_FILE_FOLDERS = (".dotfiles", ".local/share/chezmoi")
# Each folder in these belongs to another tool.
SHARED_BY_TOOLS = (".cache", ".local/share", ".local/state")

# An agent saves the variables of each session's shell in these, with the credentials among them.
AGENT_SHELL_SNAPSHOTS = ("shell_snapshots", "shell-snapshots", "session-env")
# Of the folder of an agent that is not running, only these are shown. Other agents read some.
AGENT_SETTINGS = (
    *("settings.json", "config.toml", "opencode.json*", "mcp-config.json", "hooks.json", "*.md"),
    *("agents", "commands", "skills", "rules", "hooks", "plugins", "extensions", "bin", "local"),
)

# These tools are installed in an ordinary folder, and need not be on the PATH to be used.
TOOL_FOLDERS = (*_CONDA, *_under("", "go/bin go/pkg sdk/go*"))
TOOL_VARIABLES = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "NVM_DIR", "PYENV_ROOT", "RUSTUP_HOME"),
    *("MISE_DATA_DIR", "ASDF_DATA_DIR", "VOLTA_HOME", "GOROOT", "JAVA_HOME", "ANDROID_HOME"),
    *("UV_PYTHON_INSTALL_DIR", "PLAYWRIGHT_BROWSERS_PATH", "ZDOTDIR", "SSL_CERT_FILE"),
    *("SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
# These are never shown whole only because a tool or a dot file lies in them.
PERSONAL_FOLDERS = frozenset(
    {"documents", "desktop", "downloads", "pictures", "music", "videos", "public", "templates"}
    | {"dropbox", "onedrive", "nextcloud", "sync", "notes", "snap", "go"}
    | {"code", "src", "dev", "work", "projects", "repos", "workspace"}
)

# Without overlays, these start empty, so that a tool can write in them.
DOWNLOAD_CACHES = (
    *_under(".npm", "_cacache _logs _npx"),
    *_under(".cache", "pip uv pnpm yarn go-build node-gyp pdm composer mise pypoetry/cache"),
    *_under("", ".local/share/pnpm/store .local/state/pnpm .pnpm-store .bun/install/cache"),
    *_under("", ".cargo/registry go/pkg/mod go/pkg/sumdb"),
)
# Without overlays, new names can be made in these.
EXTENSIBLE_FOLDERS = (
    *_under("", ".cache .config .local .local/share .local/state .local/bin .npm .cargo"),
    *_under(".local", "lib/python*/site-packages share/pnpm share/uv/*"),
    *_under(".local/share", "mise mise/shims"),
    *_under("", ".pyenv/shims .local/state/mise .local/state/mise/* .conda"),
    *_under("", ".cargo/git/db .cargo/git/checkouts go/pkg .rustup"),
)
# What a command writes in these is kept with its task, but is not worth listing.
CACHES = (
    *_under("", ".cache .npm .pnpm-store .node-gyp .yarn/berry .bun/install .nv .conda .gradle"),
    *_under("", ".cargo/registry .cargo/git .cargo/.*-cache* .m2/repository .nuget/packages"),
    *_under("", ".local/state .local/share/pnpm/store .config/go/telemetry go/pkg .zcompdump*"),
    *_under("", ".*history .lesshst .viminfo .wget-hsts .pyenv/shims"),
)
