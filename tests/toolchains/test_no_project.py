import pytest

from graphwright.errors import UsageError
from tests.toolchains.projects import check


@pytest.mark.parametrize("files", [{}, {"notes.txt": "Buy milk.\n"}])
def test_a_folder_with_nothing_to_check_is_an_error(ws, files):
    with pytest.raises(UsageError, match="no project was found"):
        check(ws, files)
    assert check(ws, files, command="true")["status"] == "verified"
