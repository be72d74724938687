import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("function", "library", "extra"),
    [
        ("to_polars", "polars", "notebook"),
        ("to_pandas", "pandas", "notebook"),
        ("to_dask", "dask", "dask"),
    ],
)
def test_a_missing_extra_is_named_at_the_call(function, library, extra):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["polars", "pandas", "pyarrow", "dask", "fsspec", "tqdm"]))
from structlog_agentrecords import {function}
try:
    {function}(".")
except ImportError as error:
    print(error)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert said == f"This needs {library}: install structlog-agentrecords[{extra}].\n"
