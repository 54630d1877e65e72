import gc
import os
import re
from pathlib import Path

from blastcell.confinement.kernel import fork


def private_kib():
    return int(re.search(r"Private_Dirty:\s+(\d+)", Path("/proc/self/smaps_rollup").read_text())[1])


def test_collecting_garbage_does_not_copy_what_a_child_inherited(tmp_path):
    inherited = [[] for _ in range(300_000)]  # over 16 MiB
    copied = tmp_path / "copied"

    def collect():
        before = private_kib()
        gc.collect()
        copied.write_text(str(private_kib() - before))

    os.waitpid(fork(collect), 0)
    del inherited
    assert int(copied.read_text()) < 4096
