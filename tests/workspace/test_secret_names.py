import pytest

from codex_review.workspace.secret_names import is_secret


@pytest.mark.parametrize(
    "path",
    [
        ".env",
        "app/.env.production",
        ".ENV",
        "prod.env",
        ".netrc",
        "id_rsa",
        "keys/id_ed25519_work",
        "tls/server.key",
        "private.pem",
        "a.p12",
        ".aws/credentials",
        "credentials.json",
        "secrets.yaml",
        "config/secrets.prod.yml",
        "terraform.tfstate",
        "terraform.tfstate.backup",
        "prod.tfvars",
        ".kube/config",
        ".docker/config.json",
        "service-account-1.json",
        "examples/.env",
        ".npmrc",
        *(".env~", "#.env#", ".env copy", ".env (1)", "id_rsa copy 2", ".id_rsa.swp", "server.key.bak~"),
        *(".env.swp", ".env.bak", ".netrc.swp", ".env.production.swo", ".env - Copy", ".env2", "id_rsa.1"),
        *("credentials (1).json", "secrets copy.yaml", "secrets_backup.yaml", "secrets.yaml.tmp", "prod.env.20270101"),
        *("config/secrets/prod/db.yaml", "secrets/db.prod.json", "secrets/api.token", "old.key", "x.1.old.pem"),
        *("secrets/db_password.txt", ".secrets/token", ".env.d/prod", "deploy_key", "shop-firebase-adminsdk-x1.json"),
    ],
)
def test_secret_file_name_is_detected(path):
    assert is_secret(path)


@pytest.mark.parametrize(
    "path",
    [
        ".env.example",
        ".env.local.sample",
        ".env.template",
        "credentials.py",
        "secrets.ts",
        ".env.d.ts",
        "environment.yml",
        "env",
        "key",
        "id_rsa.pub",
        "cacert.pem",
        "fullchain.pem",
        "public.key",
        "secrets.example.yaml",
        "config.json",
        "secrets/index.html",
        "id_generator.py",
        *("notes.txt~", ".env.example~", "secrets/build.sh", "token.go.orig", "libssl.so.1"),
        *("packages/secrets/package.json", "crates/secrets/Cargo.toml", "secrets/Makefile"),
    ],
)
def test_other_file_name_is_not_secret(path):
    assert not is_secret(path)
