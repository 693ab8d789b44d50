"""`packfed`, sending itself a signal at a chosen point: stop_at.py POINT SIGNAL ARGUMENTS...

A point is a disclosure such as `loss` or `gradient:3` (in pass 3), a file that is about to be put
in place, or `cleanup`.
"""

import os
import signal
import sys
from pathlib import Path

from packfed.cli import main
from packfed.runs.audit import AuditLog
from packfed.runs.folder import RunFolder

point, name = sys.argv[1:3]
del sys.argv[1:3]


def watch(owner, method, points):
    original = getattr(owner, method)

    def watched(self, *arguments):
        if point in points(*arguments):
            os.kill(os.getpid(), signal.Signals[name])
        return original(self, *arguments)

    setattr(owner, method, watched)


watch(AuditLog, "record", lambda d: [d["disclosure"], f"{d['disclosure']}:{d.get('pass')}"])
watch(Path, "replace", lambda target: [target.name])
watch(RunFolder, "drop_checkpoint", lambda: ["cleanup"])
main()
