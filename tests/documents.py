"""Follows a Markdown page as a reader would: `python tests/documents.py PAGE`, in an empty folder.

- A block with `title="NAME"` is added to the end of that file.
- Any other `python` block runs, after the page's earlier ones.
- In a `console` block, each `$` command runs and must print what follows it. `...` is any text.
- Other blocks, and those marked as in "```python fragment", are left alone.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    found = BLOCK.findall(Path(page).read_text(encoding="utf-8"))
    return [block for block in found if not block[1].endswith("fragment")]


def check_command(command, expected, environment):
    done = subprocess.run(
        command,
        shell=True,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    agrees = doctest.OutputChecker().check_output(expected, done.stdout, flags)
    assert agrees, f"$ {command}\nprinted:\n{done.stdout}\ninstead of:\n{expected}"
    assert not done.returncode or "error:" in expected, f"$ {command}\nfailed:\n{done.stdout}"


def follow(page, environment):
    """Files go into the current folder."""
    script = ""
    for language, information, text in blocks(page):
        if title := re.search(r'title="(.+)"', information):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            with open(title[1], "a", encoding="utf-8") as file:
                file.write(text)
        elif language == "python":
            script += f"{text}\n"
        elif language == "console":
            for command, expected in re.findall(
                r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M
            ):
                check_command(command, expected, environment)
    if script:
        Path("page.py").write_text(script, encoding="utf-8")
        subprocess.run([sys.executable, "page.py"], env=environment, check=True)


if __name__ == "__main__":
    follow(sys.argv[1], os.environ)
