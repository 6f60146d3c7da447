import pytest

from graphwright.files.logins import without_logins


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at https://me:p@ss@host/a@1 and me@mail", "at https://host/a@1 and me@mail"),
        ("https://me@corp:pass@host", "https://host"),
        ("git+https://token@host/a.git", "git+https://host/a.git"),
        ("ssh://me:pass@host", "ssh://host"),
        ("ssh://git@host/a.git", "ssh://git@host/a.git"),
        ("https://host:8080/@scope/a", "https://host:8080/@scope/a"),
    ],
)
def test_all_of_a_login_is_taken_out_of_a_url(text, expected):
    assert without_logins(text) == expected
