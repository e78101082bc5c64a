"""Kernels: loops that numba compiles on first use, keeps on disk, and runs without the GIL."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

from pyrtemis.core.notices import write_line

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_building = Lock()
_entries: set[object] = set()


def kernel(function: F) -> F:
    """Compile `function` when it is first called, from Python or from another kernel.

    numba is not imported until then. Indices are not checked, and dividing by zero gives what it
    does in numpy. Each new set of argument types compiles anew, and an array that is read-only or
    not contiguous is a type of its own. Ctrl-C waits for a call to return, so keep calls short.
    """
    return cast(F, _Kernel(function))


def inlined(function: F) -> F:
    """A kernel for inner loops, whose code is copied into each kernel that calls it."""
    return cast(F, _Kernel(function, forceinline=True))


def lean(function: F) -> F:
    """An `inlined` kernel that makes no array, and so need not count references to any."""
    return cast(F, _Kernel(function, forceinline=True, _nrt=False))


def instruction(function: Callable[..., Any]) -> Callable[..., int]:
    """numba's `intrinsic`: code that kernels call, written in LLVM's instructions."""
    return _Instruction(function)


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self._function, self._options = function, _OPTIONS | options
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        with _building:
            entry = self._entry
        return entry(*arguments)

    @cached_property
    def _entry(self) -> Any:
        # numba names its cache after the function, and looks for changes in that one file alone.
        sources = b"".join(Path(file).read_bytes() for file in sorted(self._files()))
        self._function.__qualname__ += f"_{sha256(sources).hexdigest()[:8]}"
        entry = _numba().jit(**self._options)(self._function)
        # It tries the package's folder, then the user's cache, and raises if it can write neither.
        with suppress(RuntimeError):
            entry.enable_caching()
        _entries.add(entry)
        return entry

    @cached_property
    def _numba_type_(self) -> Any:
        """What numba asks of a global in another kernel, which needs no way in from Python."""
        self._callee = _numba().jit(no_cpython_wrapper=True, **self._options)(self._function)
        return _numba().typeof(self._callee)

    def _files(self) -> set[str]:
        """The source of this kernel, and of all that it calls by name."""
        code = self._function.__code__
        named = map(self._function.__globals__.get, code.co_names)
        called = (each for each in named if isinstance(each, _Kernel))
        return {code.co_filename}.union(*(each._files() for each in called))


class _Instruction(_Kernel):
    @cached_property
    def _numba_type_(self) -> Any:
        intrinsic = _numba().extending.intrinsic(self._function)
        self._callee = lean(lambda *arguments: intrinsic(*arguments))
        return _numba().typeof(self._callee)


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, compiling: Any) -> None:
            if compiling.data["dispatcher"] in _entries:
                _announce()

        def on_end(self, compiling: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
    return numba


@cache
def _announce() -> None:
    write_line("pyrtemis is compiling for this machine, which takes some seconds once.", sys.stderr)
