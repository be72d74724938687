"""Every example in the README and the manual runs, and prints what the page says.

A page's `python` blocks run in order as one script in an empty folder; a `text` block straight
after one is its output. In a `console` block, each `$ ` line is run and the rest is output.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import structlog_agentrecords as ar

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = ROOT / "docs" / "examples"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
END = "\0end of step\n"
RUNNER = f"""
import json, subprocess, sys
names = {{"__name__": "__main__"}}
for is_python, code in json.loads(sys.stdin.read()):
    if is_python:
        exec(compile(code, "<page>", "exec"), names)
    else:
        subprocess.run(code, shell=True, stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL)
    print({END!r}, end="", flush=True)
"""


def steps_of(page):
    """Whether each step is Python, its code, and its output if the page gives one."""
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block[1] == "python":
            is_output = following and following[1] == "text"
            is_next = is_output and not text[block.end() : following.start()].strip()
            yield True, block[2], following[2] if is_next else None
        elif block[1] == "console":
            for step in re.split(r"^\$ ", block[2], flags=re.MULTILINE)[1:]:
                command, _, output = step.partition("\n")
                yield False, command, output


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def timeless(text):
    text = re.sub(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(\.\d+)?", "<time>", text)
    return [line.rstrip() for line in text.strip().splitlines()]


def run(folder, *arguments, stdin=""):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "TZ": "UTC", "MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if any(steps_of(p))], ids=lambda p: p.name)
def test_a_pages_examples_print_what_it_says(page, tmp_path):
    steps = list(steps_of(page))
    printed = run(tmp_path, "-c", RUNNER, stdin=json.dumps([step[:2] for step in steps]))
    for (_, code, expected), output in zip(steps, printed.split(END)[:-1], strict=True):
        if expected is not None:
            assert timeless(output) == timeless(expected), code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append((path, anchor))
    assert broken == []


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_program_shows_something(script, tmp_path):
    assert run(tmp_path, script) or list(tmp_path.glob("*.png"))


def test_the_notebook_runs(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert {"text/html", "image/png"} <= {kind for one in outputs for kind in one.get("data", {})}


def test_the_reference_names_all_that_is_public():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in ar.__all__ if not re.search(rf"`{name}\b", reference)] == []
