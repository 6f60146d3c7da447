"""The names of the usual secret files. The patterns take a path in lower case."""

import functools
import re

# No run has ever written one of these, so a history that names one is not ours. This list must not grow.
_NEVER_WRITTEN = re.compile(
    r"""\.(git|hg|svn|graphwright|ssh|gnupg|aws|kube|envrc|netrc|npmrc|pypirc|pgpass|git-credentials)
      | git~\d | graphw~\d | env~\d  # the short names that Windows gives them
      | \.env[._-].* | .*\.env
      | id_(rsa|dsa|ecdsa|ed25519).*
      | .*\.(pem|key|p12|pfx|ppk|jks|keystore)""",
    re.VERBOSE | re.DOTALL,
)
_SECRET = re.compile(
    r"""\.env[^a-z].* | .*\.env\.(local|dev|development|prod|production|staging|test)
      | \.(envs|envrc|direnv|flaskenv|renviron|(dev|prod)\.vars|secrets?)([._-].*)?
      | (.*[._-])?(secrets|credentials)(\.(local|dev|development|prod|production|staging))?
        \.(toml|json|ya?ml|ini|cfg|conf|properties|csv|xml)
      | (client[_-]secret|service[_-]?account|.*-firebase-adminsdk-).*\.json | token\.(json|pickle)
      | local\.settings\.json | (key|keystore)\.properties | (.*\.)?kubeconfig
      | .*\.(tfvars|tfvars\.json|tfstate|p8|pkcs12|kdbx|keytab|ovpn)
      | \.(azure|oci|password-store|dockercfg|s3cfg|boto|terraformrc|sentryclirc|htpasswd|authinfo) | _netrc
      | \.(my\.cnf|mylogin\.cnf|pg_service\.conf) | \.?vault[._-](token|pass|password)(\.txt)?
      | \.(bash|zsh|python|psql|mysql|sqlite|node_repl)_history""",
    re.VERBOSE | re.DOTALL,
)
_SECRET_IN_ITS_FOLDER = re.compile(
    r"(^|/)(\.docker/config\.json|\.(gem|cargo)/credentials|\.config/(gcloud|gh|rclone)|\.m2/settings\.xml)(/|$)"
)
_PUBLIC = re.compile(r"\.env.*[._-](example|sample|template|dist)|\.?(example|sample|template)\.env|id_.*\.pub")
_TEMPLATE = re.compile(r"(^|[._-])(example|sample|template|dist)([._-]|$)")
# What editors, file managers and people add to the name of a copy.
_COPY_MARK = re.compile(r"(~\d*|#|[._-](bak|backup|old|orig|save|copy|tmp|sw[a-p]|\d+)|( -)? copy( \d+)?| \(\d+\))$")
# A name that does not match this is no secret, outside the folders above.
_WORTH_A_LOOK = re.compile(
    f"(?x:{_NEVER_WRITTEN.pattern}\n|{_SECRET.pattern}\n)|.*{_COPY_MARK.pattern}|.*[. ]", re.DOTALL
)


def may_be_secret(name: str) -> bool:
    """A quick first test, for the names in a large folder."""
    return _WORTH_A_LOOK.fullmatch(name) is not None


def is_never_written(path: str) -> bool:
    return any(_NEVER_WRITTEN.fullmatch(name) and not _PUBLIC.fullmatch(name) for name in _names(path))


def is_secret(path: str) -> bool:
    """Whether the path is, or lies in, a secret, a control file, or a backup copy of one."""
    return bool(_SECRET_IN_ITS_FOLDER.search(path)) or any(map(_is_secret_name, _names(path)))


@functools.lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    if is_never_written(name):
        return True
    is_like_a_secret = any(_SECRET.fullmatch(each) or is_never_written(each) for each in _with_originals(name))
    return is_like_a_secret and not _TEMPLATE.search(name)


def _names(path: str) -> list[str]:
    return [name.rstrip(". ") for name in path.split("/")]


def _with_originals(name: str) -> list[str]:
    """A name, and those that it may be a copy of: `#.env#` of `.env`, or `.secrets.toml.swp` of `secrets.toml`."""
    names = [name]
    while len(names) < 4 and (mark := _COPY_MARK.search(names[-1])):
        names.append(names[-1][: mark.start()])
    if len(names) > 1 and name.startswith(("#", ".")):
        names.append(names[-1][1:])
    return names
