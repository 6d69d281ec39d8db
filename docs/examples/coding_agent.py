"""A coding agent: five tools that work in one folder, and the loop that drives them.

    python docs/examples/coding_agent.py                # fixes a bug in a temporary folder
    python docs/examples/coding_agent.py FOLDER TASK    # with a real model: see stand_in_model.py

It needs openai, and Linux or macOS. The file tools cannot leave the folder. A command can do
whatever you can, which is why each one needs approval.
"""

import asyncio
import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from openai import AsyncOpenAI
from stand_in_model import MODEL, REAL_MODEL, History, Reply, connect

from aitools import FromContext, ToolCall, ToolError, ToolRegistry, ai_function
from aitools.providers import openai_chat
from aitools.toolsets import paged

PROMPT = "You are a coding agent. Paths are relative to the project. Run the tests when done."
MAX_REPLIES = 30
MAX_OUTPUT_BYTES = 1_000_000

Folder = Annotated[Path, FromContext("folder")]  # you choose it; the model never sees this
Text = Annotated[str, Meta(min_length=1)]

# The model reads the messages of these exceptions, so the tools need no try statements.
workspace = ToolRegistry(expose_errors=(OSError, ValueError), timeout=60)


@ai_function(registry=workspace, read_only=True)
def list_files(folder: Folder, path: str = ".") -> list[str]:
    """List the files under a path, at any depth, without hidden ones."""
    return [str(file.relative_to(folder)) for file in files_under(folder, path)]


@ai_function(registry=workspace, read_only=True)
def read_file(folder: Folder, path: str, first_line: Annotated[int, Meta(ge=1)] = 1) -> str:
    """Read a text file, from a line to its end."""
    lines = inside(folder, path).read_bytes().decode().split("\n")
    return "\n".join(lines[first_line - 1 :])


@ai_function(registry=workspace, read_only=True)
def grep(folder: Folder, text: Text, path: str = ".") -> list[str]:
    """Find the lines that contain a text.

    Args:
        text: The exact text, not a regular expression.
        path: The file or folder to search.
    """
    return [
        f"{file.relative_to(folder)}:{number}: {line}"
        for file in files_under(folder, path)
        for number, line in enumerate(file.read_text("utf-8", "replace").split("\n"), 1)
        if text in line
    ]


@ai_function(registry=workspace)
def edit_file(folder: Folder, path: str, old: Text, new: str) -> str:
    """Replace a text that occurs exactly once in a file."""
    file = inside(folder, path)
    content = file.read_bytes().decode()  # as bytes, so that line endings stay as they are
    if (count := content.count(old)) != 1:
        raise ToolError(f"The old text occurs {count} times in {path}. It must occur once.")
    file.write_bytes(content.replace(old, new).encode())
    return f"Edited {path}."


@ai_function(registry=workspace, requires_approval=True)
async def run_command(folder: Folder, command: Text) -> dict[str, Any]:
    """Run a shell command in the project. It is stopped after a minute."""
    process = await asyncio.create_subprocess_shell(
        command,
        cwd=folder,
        env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},  # no API keys
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        output = bytearray()
        while process.stdout and (chunk := await process.stdout.read(65536)):
            output += chunk
            if len(output) > MAX_OUTPUT_BYTES:
                raise ToolError("The command printed too much, and was stopped.")
        return {"exit_code": await process.wait(), "output": output.decode(errors="replace")}
    finally:  # a timeout cancels this function, so stop the command and its children here
        with suppress(OSError):  # they may all have ended
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(TimeoutError):  # a daemon may keep the pipe open
            await asyncio.wait_for(process.communicate(), 1)


def inside(folder: Path, path: str) -> Path:
    """Where the path leads, through any `..` and links, if that is in the folder."""
    target = (folder / path).resolve()
    if not target.is_relative_to(folder):
        raise ToolError(f"{path} is outside the project.")
    if is_hidden(folder, target):  # .env holds secrets, and an edit in .git can run a command
        raise ToolError(f"{path} is hidden, and so is off limits.")
    return target


def is_hidden(folder: Path, path: Path) -> bool:
    return any(part.startswith(".") for part in path.relative_to(folder).parts)


def files_under(folder: Path, path: str) -> Iterator[Path]:
    top = inside(folder, path)
    if not top.exists():
        raise FileNotFoundError(path)
    for file in [top, *sorted(top.rglob("*"))]:
        if file.is_file() and not file.is_symlink() and not is_hidden(folder, file):
            yield file


# A longer result is kept, and the model reads on with the added tool read_result. The budget is
# small here to show that; the default is 20,000 characters.
tools = paged(workspace, budget=2000)


async def work(
    client: AsyncOpenAI, folder: Path, task: str, approve: Callable[[ToolCall], bool | str]
) -> str:
    """Let the model call tools until it answers in words."""
    context = {"folder": folder.resolve()}
    history: list[Any] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": task}]
    for _ in range(MAX_REPLIES):
        reply = await client.chat.completions.create(
            model=MODEL, messages=history, tools=openai_chat.tools(tools)
        )
        history.append(reply.choices[0].message)
        if not (calls := openai_chat.calls(reply)):
            return reply.choices[0].message.content or ""
        results = await tools.adispatch(calls, context=context, approve=approve)
        history += openai_chat.messages(results)
        for call, result in zip(calls, results, strict=True):
            text = result.text if len(result.text) < 400 else result.text[:200] + " [...]"
            print(f"> {call.name} {call.arguments!s}\n{result.status}: {text}\n")
    return f"Stopped after {MAX_REPLIES} replies."


def ask_person(call: ToolCall) -> bool | str:
    """True runs the call. Any text denies it, and the model reads that as the reason."""
    answer = input(f"Run {call.arguments!r}? Type y, or say why not: ")
    return answer == "y" or answer


# The demonstration. With a real model you need only main().

PRICES = '''\
def total(cents, count):
    """The price of several items. From ten on, they are 10% off."""
    return cents * count * 9 // 10 if count > 10 else cents * count
'''
CHECK = """\
from prices import total

cases = [(cents, count, cents * count) for cents in range(10, 310, 10) for count in range(10)]
for cents, count, expected in [*cases, (100, 11, 990), (100, 10, 900)]:
    print(f"total({cents}, {count}) should be {expected}", flush=True)
    assert total(cents, count) == expected
"""


def stand_in(history: History) -> Reply:
    """What a model might do, mistakes included."""
    last = history[-1]["content"]
    match sum(message["role"] == "assistant" for message in history):
        case 0:
            return [("run_command", {"command": "python -B check.py"})]
        case 1:  # the failure is at the end of a long output
            handle = json.loads(last)["handle"]
            return [("read_result", {"handle": handle, "path": "/output", "offset": -240})]
        case 2:
            return [("read_file", {"path": "price.py"})]
        case 3:
            return [("list_files", {}), ("grep", {"text": "def total"})]
        case 4:
            return [("read_file", {"path": "prices.py", "first_line": 0})]
        case 5:
            return [("read_file", {"path": "prices.py", "first_line": 1})]
        case 6:
            fix = {"path": "prices.py", "old": "count > 10", "new": "count >= 10"}
            return [("edit_file", fix), ("run_command", {"command": "python -B check.py"})]
        case _ if json.loads(last)["value"]["exit_code"] == 0:
            return "The discount began at eleven items, not ten. I fixed that, and check.py passes."
        case _:
            return "check.py still fails."


async def main(folder: Path, task: str) -> None:
    async with connect(stand_in) as client:
        print(await work(client, folder, task, ask_person if REAL_MODEL else lambda call: True))


if __name__ == "__main__":
    if REAL_MODEL and len(sys.argv) == 3:
        asyncio.run(main(Path(sys.argv[1]), sys.argv[2]))
    elif len(sys.argv) > 1:
        sys.exit(__doc__)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "prices.py").write_text(PRICES)
            Path(scratch, "check.py").write_text(CHECK)
            asyncio.run(main(Path(scratch), "check.py fails. Please fix the bug."))
