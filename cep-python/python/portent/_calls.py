"""Runs a native call so that it shows progress, heeds Ctrl-C, and has its warnings heard."""

import importlib
import logging
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from types import FrameType
from typing import Any, TypeVar

from . import _native
from ._errors import PortentWarning
from ._options import in_python_terms

_Result = TypeVar("_Result")

_LOG = logging.getLogger("portent")
# In seconds: how long a call runs before it shows progress, how often that is drawn, and how long one that was
# interrupted is waited for. It then ends by itself.
_PATIENCE, _TICK, _GRACE = 0.5, 0.2, 1.0


class _ProgressLine:
    """One line in a notebook, or on standard error if that is a terminal."""

    def __init__(self) -> None:
        self._width = 0
        self._handle: Any = None

    def show(self, text: str) -> None:
        if not text and not self._width:
            return
        if "ipykernel" in sys.modules:
            shown = {"text/plain": text}
            if self._handle is None:
                self._handle = importlib.import_module("IPython.display").display(shown, raw=True, display_id=True)
            else:
                self._handle.update(shown, raw=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r{text.ljust(self._width)}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._width = len(text)


def _depth_of_caller() -> int:
    """The stack level of the first frame outside this package, for whoever calls this."""
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth


def call(work: Callable[[_native.Watcher], _Result], *, is_quiet: bool = False) -> tuple[_Result, list[str]]:
    """Gives the result of the work, and its notes. It runs on another thread, since only Python heeds signals."""
    watcher, line = _native.Watcher(), _ProgressLine()
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(watcher))
        except BaseException as error:  # noqa: BLE001 - it is raised again on the caller's thread
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, name="portent", daemon=True).start()
        timeout = _PATIENCE
        while not wait([outcome], timeout).done:
            line.show(watcher.progress() or "working")
            timeout = _TICK
    except BaseException:
        watcher.stop()
        wait([outcome], _GRACE)
        raise
    finally:
        line.show("")
    notes = []
    for remark, is_warning in [] if is_quiet else watcher.take_remarks():
        text = in_python_terms(remark)
        # Notes are easily missed here, and this one changes what every duration means.
        if is_warning or "found no time column" in text:
            warnings.warn(text, PortentWarning, stacklevel=_depth_of_caller())
        else:
            _LOG.info("%s", text)
            notes.append(text)
    return outcome.result(), notes
