"""Telling a person at a terminal why the first run pauses."""

import sys

from numba.core.event import Event, Listener


class Announcer(Listener):  # type: ignore[misc]
    """Speaks when Numba really starts to compile, and not when it reads its cache."""

    spoken = False

    def on_start(self, event: Event) -> None:
        if not Announcer.spoken and sys.stderr and sys.stderr.isatty():
            print("Compiling fmltool for this machine. This happens only once…", file=sys.stderr)
        Announcer.spoken = True

    def on_end(self, event: Event) -> None:
        pass
