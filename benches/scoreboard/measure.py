"""measure.py CPU_LIMIT COMMAND...: prints exit status, CPU seconds, wall seconds and peak megabytes on standard error.

This is a separate process, because the peak memory of a child includes that of the parent it was forked from.
"""

import os
import resource
import sys
import time

resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]),) * 2)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
start = time.perf_counter()
child = os.posix_spawnp(
    sys.argv[2], sys.argv[2:], os.environ, file_actions=[(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
)
_, status, usage = os.wait4(child, 0)
print(status, usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024, file=sys.stderr)
