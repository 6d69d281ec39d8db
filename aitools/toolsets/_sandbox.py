"""One script in one pydantic-monty worker, which is another process."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Generator
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
import pydantic_monty as monty

from . import _workers
from ._prelude import PRELUDE
from ._stubs import IMPORTS
from ._type_check import sure_faults, unsupported

_MAX_PRINTED_CHARS = 1_000_000
# Requests for the time, a file and so on. A script's tool calls have their own limit.
_MAX_OTHER_REQUESTS = 10_000
_SCALARS = (str, int, float, type(None))


class Limits(NamedTuple):
    """See `scripted`."""

    timeout: float
    max_calls: int
    max_memory: int


class Program(NamedTuple):
    """A script, and the tools that it names.

    Attributes:
        functions: Maps each function's name to its tool's name and `parameter_keys`.
        stubs: The source of their stubs.
        classes: The names of the classes in the stubs.
    """

    code: str
    functions: dict[str, tuple[str, dict[str, str]]]
    stubs: str
    classes: list[str]


class Finished(NamedTuple):
    """A script's last value as JSON text, and the tools of the calls that it never waited for."""

    text: str
    not_run: list[str]


class ScriptRefused(Exception):
    """The script did not start. The message is for the model."""


class ScriptFailed(Exception):
    """The script ended early. The message is for the model."""


Calls: TypeAlias = list[tuple[str, str]]
"""Gathered calls: each tool's name, and its arguments as JSON text."""
Answers: TypeAlias = list[tuple[bool, Any]]
"""For each call, True and its value, or False and the text of its error."""
Run: TypeAlias = Generator[Calls | float, Answers | None, Finished]


class Sandbox:
    """A worker, for as long as a `with` block lasts. It has no files, network or environment.

    Args:
        now: The time that the script sees, always, in seconds since 1970.
        seed: The seed of its random numbers. With the same time, seed and answers, a script runs
            the same way.
    """

    def __init__(self, program: Program, limits: Limits, now: float, seed: int) -> None:
        self._program = program
        self._session = _workers.pool().checkout(
            limits={
                "max_memory": limits.max_memory,
                "max_suspensions": limits.max_calls + _MAX_OTHER_REQUESTS,
                # A fallback for when this process has died, and so cannot call `kill`.
                "max_feed_duration_secs": limits.timeout + 1,
            },
            type_check=True,
            type_check_stubs=IMPORTS + program.stubs,
            type_check_format="concise",
            os_policy={
                "datetime": datetime.fromtimestamp(now, UTC),
                "random_start": {"seed": seed},
                "sleep_system_max": float("inf"),
            },
        )
        self._printed: list[str] = []
        self._printed_chars = 0
        self._lock = threading.Lock()
        self._worker: int | None = None

    def __enter__(self) -> Self:
        self._session.__enter__()
        self._worker = self._session.worker_pid
        _workers.note_checkout()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._worker is not None and not _workers.keep_idle_worker():
            self.kill()
        with self._lock:  # from here on, the worker may serve another script
            self._worker = None
        self._session.__exit__(None, None, None)

    def kill(self) -> None:
        """Stop the script at once, from any thread. The pool replaces the worker."""
        with self._lock:
            if self._worker is not None:
                try:
                    os.kill(self._worker, signal.SIGTERM)
                except OSError:  # it has died already
                    pass
                self._worker = None

    @property
    def printed(self) -> str:
        """What the script has printed."""
        return "".join(self._printed)

    def _print(self, stream: str, text: str) -> None:
        self._printed_chars += len(text)
        if self._printed_chars > _MAX_PRINTED_CHARS:
            self.kill()  # an exception would not reach a script that never stops printing
        else:
            self._printed.append(text)

    def run(self, *, checks_types: bool) -> Run:
        """Yield calls, and take their answers; or yield the seconds that the script would sleep.

        Raises:
            ScriptRefused: For faults that the type checker is sure of.
            ScriptFailed: For an exception in the script, or the death of its worker.
        """
        if checks_types and (faults := unsupported(self._program.code)):
            raise ScriptRefused("\n".join(faults))
        try:
            self._define_functions()
            try:
                value = yield from self._run_code(checks_types)
            except monty.MontyTypingError as error:
                program = self._program
                if faults := sure_faults(error.display(), program.code, program.stubs):
                    raise ScriptRefused("\n".join(faults)) from None
                value = yield from self._run_code(checks_types=False)
            inputs = {"_value": _without_instances(value, {})}
            finished = self._session.feed_run(
                "_finish(_value)", inputs=inputs, skip_type_check=True
            )
            return msgspec.convert(finished, Finished)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            raise ScriptFailed(self._describe(error)) from None
        except monty.MontyCrashedError:
            self._worker = None  # its id may go to another process
            reason = "Its interpreter crashed."
            if self._printed_chars > _MAX_PRINTED_CHARS:
                reason = f"A script may print at most {_MAX_PRINTED_CHARS:,} characters."
            raise ScriptFailed(reason) from None
        except (monty.MontyError, msgspec.ValidationError, RecursionError) as error:
            raise ScriptFailed(f"It gave a value that cannot be read: {error}"[:500]) from None

    def _define_functions(self) -> None:
        program = self._program
        lines = [f"{name} = _tool(*_tools[{at}])" for at, name in enumerate(program.functions)]
        lines += [f"{name} = dict" for name in program.classes]
        inputs = {"_tools": list(program.functions.values())}
        self._session.feed_run(PRELUDE + "\n".join(lines), inputs=inputs, skip_type_check=True)

    def _run_code(self, checks_types: bool) -> Generator[Calls | float, Answers | None, Any]:
        """Answer the script's requests until it ends. Gives its last value."""
        step = self._session.feed_start(
            self._program.code, print_callback=self._print, skip_type_check=not checks_types
        )
        while not isinstance(step, monty.MontyComplete):
            if not isinstance(step, monty.FunctionSnapshot):
                assert isinstance(step, monty.NameLookupSnapshot)  # we never answer with a future
                step = step.resume()
            elif step.function_name == "_run_calls":
                [calls] = msgspec.convert(step.args, tuple[Calls])
                step = step.resume({"return_value": (yield calls)})
            elif step.function_name in ("system.sleep", "system.async_sleep"):
                yield float(step.args[0])
                step = step.resume({"return_value": None})
            elif step.function_name == "import_stubs":  # the type checker knows no such modules
                raise ScriptRefused(f"It cannot import {', '.join(step.args[0])[:200]}.")
            elif step.is_os_function:
                step = step.resume_not_handled()
            else:
                unknown = NameError(f"name {step.function_name!r} is not defined")
                step = step.resume({"exception": unknown})
        return step.output

    def _describe(self, error: monty.MontyRuntimeError | monty.MontySyntaxError) -> str:
        own_lines = {line.strip() for line in self._program.code.splitlines()}
        places = [
            f"line {frame.line}: {source[:200]}"
            for frame in error.traceback()
            if (source := (frame.source_line or "").strip()) and source in own_lines
        ]
        last_places = list(dict.fromkeys(places))[-3:]
        return "\n".join([error.display("type-msg")[:4000], *last_places])


def _as_key(key: object) -> object:
    return key if isinstance(key, _SCALARS) else str(key)


def _without_instances(value: Any, seen: dict[object, tuple[object, Any]]) -> Any:
    """Copy a script's last value, replacing instances of the script's classes with dicts.

    An object that occurs twice is copied once, or a small value could grow without limit.
    """
    if isinstance(value, _SCALARS):
        return value
    is_instance = isinstance(value, monty.MontyClassProxy)
    if not (is_instance or isinstance(value, list | tuple | set | frozenset | dict)):
        return value
    key = value.id if is_instance else id(value)
    if key not in seen:
        members = value.attributes if is_instance else value
        copy: Any
        if isinstance(members, dict):
            copy = {_as_key(name): _without_instances(item, seen) for name, item in members.items()}
        else:
            copy = [_without_instances(item, seen) for item in members]
        seen[key] = value, copy  # keeping the value keeps its id from being used again
    return seen[key][1]
