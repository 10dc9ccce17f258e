import logging
import sys

from veilface.errors import Explained
from veilface.runtime.logs import WithoutMessages


def test_a_logged_exception_shows_where_but_not_what_it_quoted():
    name = "".join(reversed("reppoH"))
    try:
        try:
            int(name)
        except ValueError as error:
            raise Explained("Safe to show.") from error
    except Explained:
        text = WithoutMessages().format(logging.makeLogRecord({"msg": "failed", "exc_info": sys.exc_info()}))
    assert all(part in text for part in ("ValueError", "int(name)", "Safe to show."))
    assert name not in text
