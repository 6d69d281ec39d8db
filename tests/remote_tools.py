"""Tools that worker processes import by name."""

import itertools
import os
import time
import uuid

from aitools import ToolError, ai_function


@ai_function(registry=None)
def where(n: int) -> list:
    return [os.getpid(), n, uuid.uuid4().hex]


async def waited(n: int) -> int:
    return n


def endless():
    yield from itertools.count()


def refuse():
    raise ToolError("Not today.")


def nap():
    time.sleep(1)


def die():
    os._exit(1)


class Heavy:
    @ai_function
    def method(self, n: int) -> int:
        return n + 1
