"""Classifies files as secret by path only, so the result is the same in the working tree and in every commit."""

import re

_SECRET_FILE_NAMES = frozenset(
    {
        *(".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg", ".boto"),
        *(".git-credentials", ".dockercfg", ".vault-token", ".vault_pass", ".dev.vars", ".terraformrc", "kubeconfig"),
        *("oauth_creds.json", "mcp-oauth-tokens.json"),
        *(".flaskenv", ".token", "token.json", "deploy_key", "private_key", "ssh_key"),
    }
)
_SECRET_EXTENSIONS = frozenset(
    {"env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "keytab", "tfstate", "tfvars"}
    | {"kubeconfig", "secret", "secrets"}
)
_DATA_EXTENSION = r"(json|ya?ml|toml|ini|cfg|conf|properties|xml|csv|txt)"
_PACKAGE_FILE_NAME = (
    r"(package(-lock)?|tsconfig[\w.]*|project)\.json|(cargo|pyproject)\.toml|(cmakelists|requirements)\.txt|pom\.xml"
    r"|kustomization\.ya?ml|build|owners|makefile|dockerfile|readme|license"
)
"""Not secret inside a "secrets" directory, which may be a source package."""
_SECRET_PATH_PATTERN = re.compile(
    rf"""(^|/)(
        \.env[._\d-][^/]*
        | id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]*)? | ssh_host_\w+_key
        | \.?(credentials|secrets?)((\.[\w-]+)?\.{_DATA_EXTENSION})? | [^/]*[._-]credentials\.json
        | (client_secret|service[_-]?account|[^/]*firebase-adminsdk)[^/]*\.json
        | [^/]*\.(tfstate\.[^/]*|tfvars\.json)
        | \.docker/config\.json | \.kube/config | (\.ssh|\.env\.d|\.secrets)/[^/]+
        | secrets/([^/]+/)*(?!({_PACKAGE_FILE_NAME})\Z)([^/.]+|[^/]+\.(token|{_DATA_EXTENSION}))
    )\Z""",
    re.VERBOSE,
)
# Matches every path that _SECRET_PATH_PATTERN matches, and rejects almost all other paths faster.
_PREFILTER_PATTERN = re.compile(r"\.env|id_|ssh|credentials|secret|account|adminsdk|\.tf|\.docker|\.kube")
_COPY_SUFFIX_PATTERN = re.compile(
    r"(?:[~#]|[._-](?:bak|backup|old|orig|save|sw[op]|tmp|copy)|(?: -)? copy(?: \d+)?| ?\(\d+\)|\.\d+){1,4}"
    r"(?=(?:\.\w+)?\Z)"
)
"""The suffixes that editors, file managers and users add to the name of a copy or backup."""
_EXAMPLE_NAME_PATTERN = re.compile(r"(^|[._-])(examples?|samples?|templates?|tmpl|tpl|dist)($|[._-])")
_PUBLIC_KEY_NAME_PATTERN = re.compile(
    r"(^|[._-])(ca|cacerts?|certs?|certificate|chain|fullchain|pub|public|pubkey)([._-](bundle|key))?\.(pem|key)\Z"
)
_NON_SECRET_SUFFIXES = (
    ".py", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".go", ".rs", ".rb", ".java", ".kt", ".swift", ".c", ".h",
    ".cc", ".cpp", ".hpp", ".cs", ".o", ".class", ".css", ".html", ".md", ".png", ".jpg", ".svg", ".pub",
)  # fmt: skip
"""Source, object and image files are never secret. This test excludes most files of a large repository early."""


def is_secret(path: str) -> bool:
    """Return whether `path` is the name of a secret file, or of a copy or backup of one."""
    path = path.lower()
    if path.endswith(_NON_SECRET_SUFFIXES):
        return False
    directory, separator, file_name = path.rpartition("/")
    original_name = _COPY_SUFFIX_PATTERN.sub("", file_name).removeprefix("#")
    if original_name == file_name:
        return _matches_secret_name(path, file_name)
    if original_name.endswith(_NON_SECRET_SUFFIXES):
        return False
    candidate_names = (original_name, original_name.removeprefix("."))  # vim prepends a dot to a swap file's name
    return any(_matches_secret_name(directory + separator + name, name) for name in candidate_names)


def _matches_secret_name(path: str, file_name: str) -> bool:
    _, dot, extension = file_name.rpartition(".")
    if (
        file_name in _SECRET_FILE_NAMES
        or (dot and extension in _SECRET_EXTENSIONS)
        or (_PREFILTER_PATTERN.search(path) and _SECRET_PATH_PATTERN.search(path))
    ):
        return not _EXAMPLE_NAME_PATTERN.search(file_name) and not _PUBLIC_KEY_NAME_PATTERN.search(file_name)
    return False
