"""Run the command line in this process, as `main` would in its own."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import pytest

from contextlab.cli.main import main


def shell(*arguments):
    """-> the exit status, stdout and stderr."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    argv = mock.patch("sys.argv", ["contextlab", *map(str, arguments)])
    with argv, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code, out.buffer.getvalue().decode(), err.getvalue()


def as_json(*arguments):
    status, out, err = shell(*arguments, "--json")
    assert status == 0, err
    return json.loads(out)
