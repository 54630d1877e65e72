"""Calling a function in a short-lived child, so that only its result ever enters this process's memory.

Freed memory keeps its content, and a fork copies it. So a process that forks parsers must never have seen a secret.
"""

import os
import traceback
from collections.abc import Callable
from typing import BinaryIO, NoReturn, TypeVar

import msgspec

from blastcell.model.errors import ApplianceError, BadInputError

T = TypeVar("T")
_BAD_INPUT = 2
_FAULT = 3


def _answer(work: Callable[[], object], file: BinaryIO) -> NoReturn:
    status = _FAULT
    try:
        file.write(msgspec.json.encode(work()))
        status = 0
    except (BadInputError, ApplianceError, OSError) as error:
        file.write(str(error).encode(errors="replace"))
        status = _BAD_INPUT if isinstance(error, BadInputError) else _FAULT
    except Exception:  # noqa: BLE001 - the top of a process
        traceback.print_exc()
    finally:
        os._exit(status)


def _content(file: BinaryIO) -> bytes:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def unread_answer(work: Callable[[], object]) -> BinaryIO:
    """Call `work` in a child, and return an anonymous file with its result. Its errors are raised here."""
    file = open(os.memfd_create("answer"), "w+b", buffering=0)  # noqa: SIM115 - the caller closes it
    child = os.fork() or _answer(work, file)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == 0:
        return file
    with file:
        reason = _content(file).decode() or "A child process died unexpectedly."
    raise BadInputError(reason) if status == _BAD_INPUT else ApplianceError(reason)


def read_answer(file: BinaryIO, shape: type[T]) -> T:
    """Decode the result in a file from `unread_answer`. The file can be read again, also by a child."""
    return msgspec.json.decode(_content(file), type=shape)


def call_in_child(work: Callable[[], T], shape: type[T]) -> T:
    """Call `work` in a child, and return its result."""
    with unread_answer(work) as file:
        return read_answer(file, shape)
