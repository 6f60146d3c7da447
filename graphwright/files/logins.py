"""The user name and password in a URL."""

import re

# Either may hold an @, so a login runs to the last one before the path.
LOGIN = re.compile(
    r"(?P<scheme>\w{0,10})://(?P<user>[^\s/:]*)(?::(?P<password>[^\s/]*))?@(?=(?P<host>[^\s/\"]*))",
)


def without_logins(text: str) -> str:
    """A user name alone may be a token. Only SSH's stays, as the address needs it."""

    def bare(login: re.Match[str]) -> str:
        is_ssh_user = login["scheme"] == "ssh" and login["password"] is None
        return login[0] if is_ssh_user else f"{login['scheme']}://"

    return LOGIN.sub(bare, text)


def with_passwords_as(mark: str, text: str) -> str:
    return LOGIN.sub(
        lambda login: f"{login['scheme']}://{login['user']}:{mark}@" if login["password"] else login[0], text
    )
