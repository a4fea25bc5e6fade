"""A value that follows a mounted folder."""

from __future__ import annotations

import logging
import os
import threading
import time
import weakref
from typing import Any, Callable, Generic, TypeVar

from ._files import Files, LoadError, read, version

VARIABLE = "CREDENTIAL_HOT_RELOAD"

T = TypeVar("T")
_log = logging.getLogger("pawl_hot")
_following: weakref.WeakSet[Hot[Any]] = weakref.WeakSet()


class Hot(Generic[T]):
    """The last good value that `parse` made from the files at `mount`, a volume's mountPath.

    It raises if the first read or parse fails. After a later failure the last good value stays, and Pawl is told
    that the new files are not loaded.

    variable: re-read only if this variable is "true". Give it the name that the policy's announceEnv has.
    reload: re-read or not, whatever the environment says.
    interval: the seconds between looks for a new version. A look costs one readlink.
    root: find the mount under this folder instead of "/", for running outside a container.
    """

    def __init__(
        self,
        mount: str | os.PathLike[str],
        parse: Callable[[Files], T],
        *,
        variable: str = VARIABLE,
        reload: bool | None = None,
        interval: float = 0.25,
        root: str | os.PathLike[str] = "/",
    ) -> None:
        self.mount = os.path.abspath(mount)
        self._folder = os.path.join(root, self.mount.lstrip("/"))
        self._parse, self._interval = parse, interval
        self._problem: str | None = None
        try:
            self._files, self._version = read(self._folder)
            self._value = parse(self._files)
        except LoadError as error:
            raise LoadError(f"cannot load {self._folder}: {error}") from None
        if os.environ.get(variable) == "true" if reload is None else reload:
            _following.add(self)
            self._start()

    def get(self) -> T:
        """The present value. It takes no lock and makes no system call, so call it for each request."""
        return self._value

    @property
    def files(self) -> Files:
        """The files that the present value was made from."""
        return self._files

    def _start(self) -> None:
        # A weak reference, so that re-reading ends when the service lets go of the value.
        arguments = (weakref.ref(self), self._interval)
        threading.Thread(target=_follow, args=arguments, name="pawl-hot", daemon=True).start()

    def _look(self) -> None:
        problem = None
        try:
            self._refresh()
        except LoadError as error:
            problem = str(error)
        except Exception as error:  # noqa: BLE001 - whatever it raises, the thread must go on
            # A parser's own message may quote the credential.
            problem = f"the parse function raised {type(error).__name__}"
        if problem is not None and problem != self._problem:
            _log.warning("cannot load %s: %s; keeping the last good version", self._folder, problem)
        self._problem = problem

    def _refresh(self) -> None:
        if self._version is not None and version(self._folder) == self._version:
            return
        files, link = read(self._folder)
        if files != self._files:
            # The value first, so that nothing is confirmed before it is in use.
            self._value = self._parse(files)
            self._files = files
            _log.info("loaded a new version of %s", self._folder)
        self._version = link


def _follow(reference: weakref.ref[Hot[Any]], interval: float) -> None:
    while True:
        time.sleep(interval)
        hot = reference()
        if hot is None:
            return
        hot._look()
        del hot


def _follow_in_child() -> None:
    for hot in list(_following):
        hot._start()


# Threads do not outlast a fork, and servers such as Gunicorn fork their workers after the import.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_follow_in_child)
