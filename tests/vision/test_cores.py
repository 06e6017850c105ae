import json
import os
import subprocess
import sys

import pytest

IN_A_CONTAINER = """
import builtins, io, json, os, sys, threading

real_open, real_exists, QUOTA = builtins.open, os.path.exists, "/sys/fs/cgroup/cpu.max"
builtins.open = lambda p, *a, **k: io.StringIO(sys.argv[1]) if p == QUOTA else real_open(p, *a, **k)
os.path.exists = lambda p: p == QUOTA or real_exists(p)
os.cpu_count, os.sched_getaffinity = lambda: 48, lambda _: range(48)

from cleanlab_lite.threads import in_threads

threading.Timer(1, (released := threading.Event()).set).start()
used = in_threads(lambda _: released.wait() and threading.get_ident(), range(96))
found = {"decoding": len({*used})}
if sys.argv[2] == "fit":
    import threadpoolctl, torch
    from cleanlab_lite.settings import ModelConfig
    from cleanlab_lite.vision.runtime import choose_runtime

    torch.set_num_threads(48)
    threadpoolctl.threadpool_limits(48)
    choose_runtime(ModelConfig(device="cpu"))
    found["torch"] = torch.get_num_threads()
    found["pools"] = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
print(json.dumps(found))
"""


def threads(quota, work, ranks=1):
    """On a machine with 48 cores, whose cgroup has the given `cpu.max`."""
    command = [sys.executable, "-c", IN_A_CONTAINER, quota, work]
    env = os.environ | {"LOCAL_WORLD_SIZE": str(ranks)}
    return json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)


def test_every_pool_of_threads_keeps_to_a_containers_quota():
    assert threads("250000 100000", "fit") == {"decoding": 3, "torch": 3, "pools": 3}


@pytest.mark.parametrize(("ranks", "wanted"), [(1, 48), (4, 12)])
def test_the_ranks_of_a_large_machine_share_all_its_cores_for_decoding(ranks, wanted):
    assert threads("max 100000", "read", ranks) == {"decoding": wanted}
