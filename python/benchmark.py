"""Times pawl_hot on the folder given, for `cargo bench`. It prints one figure a line.

First the nanoseconds of get() and of reading the file instead; then the key, each time that it changes.
"""

import sys
import time
import timeit
from pathlib import Path

from pawl_hot import Hot

folder = Path(sys.argv[1])
key = Hot(folder, lambda files: files.text("key"), reload=True)
last = key.get()
for call, count in ((key.get, 1_000_000), ((folder / "key").read_bytes, 10_000)):
    print(sorted(timeit.repeat(call, number=count, repeat=5))[2] / count * 1e9, flush=True)

while last != "end":
    time.sleep(0.001)
    if key.get() != last:
        last = key.get()
        print(last, flush=True)
