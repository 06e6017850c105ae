"""Run a job on batches of items, as a Ray Data pipeline with a pool of actors.

Ray Data deals out one ticket for each batch, and deals it again if its worker is lost. The batches
themselves come from the driver a few at a time, since they may hold files that only it can read.
"""

import hashlib
import logging
import math
import os
import pickle
import re
import socket
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from cleanlab_lite.cores import usable_cores
from cleanlab_lite.errors import InputError, StoreError
from cleanlab_lite.text import plural
from cleanlab_lite.threads import Item, Result, batched

_MAX_CORES = 4  # Of an actor with no GPU. A judgement: each actor holds torch and the weights.
_MIN_BATCH, _MAX_BATCH, _BATCHES_EACH = 8, 256, 16
_TRIES = 5  # Of one batch, so that an image that kills its worker cannot hold up a run for ever.
_DIED = (
    f"{_TRIES} Ray workers in turn died on the same images. Give the nodes more memory. Then run "
    "again: the scan goes on from where it stopped."
)
_STORE_SETTINGS = re.compile(
    r"AWS_(ENDPOINT_URL(_S3)?|(DEFAULT_)?REGION)|FSSPEC_S3_(ANON|ENDPOINT_URL)"
)
"""These reach a worker that has none of its own. Credentials never leave the driver."""


@dataclass
class Cluster:
    """`size` actors fit on its `nodes`, each with `cores`, and with a GPU if it `has_gpus`."""

    nodes: list[str]
    size: int
    cores: int
    has_gpus: bool
    _answers: dict[object, list[Any]] = field(default_factory=dict)

    @property
    def description(self) -> str:
        each = plural(self.size, "GPU") if self.has_gpus else plural(self.size * self.cores, "core")
        return f"Reading and embedding on {each} of {plural(len(self.nodes), 'Ray node')}"

    def on_each_node(self, function: Callable[..., Result], *arguments: object) -> list[Result]:
        """The answers are remembered."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if (key := (function, arguments)) not in self._answers:
            task = ray.remote(num_cpus=0, num_gpus=int(self.has_gpus))(_call)
            places = (NodeAffinitySchedulingStrategy(node, soft=True) for node in self.nodes)
            asked = [
                task.options(scheduling_strategy=x).remote(function, *arguments) for x in places
            ]
            with _explaining_errors():
                self._answers[key] = [*map(_or_raise, ray.get(asked))]
        return self._answers[key]

    def send(self, path: Path) -> Callable[[], bytes]:
        """A function for a job to hold, which gives the file's content on any worker."""
        import ray

        return partial(ray.get, ray.put(path.read_bytes()))

    def map(
        self, job: Callable[[list[Item]], Result], items: Iterable[Item], count: int
    ) -> Iterator[Result]:
        """Yield the result of each batch of the `count` items, in any order."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        size = min(max(count // (_BATCHES_EACH * self.size), _MIN_BATCH), _MAX_BATCH)
        batches, tickets = batched(items, size), math.ceil(count / size)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        name = f"ilfb-{uuid.uuid4()}"
        options = {"name": name, "num_cpus": 0, "scheduling_strategy": here}
        shelf: Any = ray.remote(_Shelf).options(**options).remote([ray.put(job)])

        def offer(number: int) -> None:
            for batch in islice(batches, number):
                shelf.add.remote([ray.put(batch)])

        offer(2 * self.size + 2)
        try:
            with _explaining_errors():
                for ticket in self._finished(name, tickets):
                    if result := ray.get(shelf.collect.remote(ticket)):
                        offer(1)
                        yield _or_raise(pickle.loads(result))
        finally:
            ray.kill(shelf)

    def _finished(self, shelf: str, tickets: int) -> Iterator[int]:
        import ray

        settings = {name: x for name, x in os.environ.items() if _STORE_SETTINGS.fullmatch(name)}
        size = min(self.size, tickets)
        # A pool that may shrink starts on a busy cluster, and makes room for a lost node's actors.
        pool = ray.data.ActorPoolStrategy(min_size=1, initial_size=size, max_size=size)
        context = ray.data.DataContext.get_current().copy()
        context.enable_progress_bars = context.print_on_execution_start = False
        with ray.data.DataContext.current(context):
            # `ray.data.range` would wait for a free core, and the actors hold them all.
            numbers = ray.data.from_items([*range(tickets)], override_num_blocks=tickets)
            results = numbers.map_batches(
                _Worker,
                batch_size=1,
                compute=pool,
                fn_constructor_args=(shelf, self.cores, settings),
                num_cpus=self.cores,
                num_gpus=int(self.has_gpus),
            )
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            yield from batch["item"].tolist()


class _Shelf:
    """A ticket keeps the first batch that was free, until its result is here.

    The shelf is on the driver's node, so no result is lost with a worker's. The job and the batches
    come as references in a list, so that Ray does not copy them here.
    """

    def __init__(self, job: list[Any]) -> None:
        import asyncio  # Imported late, since every command imports this module.

        self._job, self._free = job, asyncio.Queue[list[Any]]()
        self._taken: dict[int, asyncio.Task[list[Any]]] = {}
        self._results: dict[int, bytes | None] = {}
        self._tries = Counter[int]()

    async def job(self) -> list[Any]:
        return self._job

    async def add(self, batch: list[Any]) -> None:
        self._free.put_nowait(batch)

    async def take(self, ticket: int) -> list[Any] | None:
        """None if the ticket has its result."""
        import asyncio

        self._tries[ticket] += 1
        if self._tries[ticket] > _TRIES:
            await self.finish(ticket, pickle.dumps(InputError(_DIED)))
        if ticket in self._results:
            return None
        if ticket not in self._taken:
            self._taken[ticket] = asyncio.create_task(self._free.get())
        return await asyncio.shield(self._taken[ticket])

    async def finish(self, ticket: int, result: bytes) -> None:
        self._results.setdefault(ticket, result)
        self._taken.pop(ticket, None)

    async def collect(self, ticket: int) -> bytes | None:
        """None from the second time on."""
        result, self._results[ticket] = self._results[ticket], None
        return result


class _Worker:
    def __init__(self, shelf: str, cores: int, settings: dict[str, str]) -> None:
        import ray

        os.environ.update(settings | dict(os.environ), LOKY_MAX_CPU_COUNT=str(max(cores, 1)))
        usable_cores.cache_clear()
        self._shelf = ray.get_actor(shelf)
        [self._job] = ray.get(ray.get(self._shelf.job.remote()))

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[int]]:
        import ray

        ticket = int(batch["item"][0])
        if items := ray.get(self._shelf.take.remote(ticket)):
            result = pickle.dumps(_call(self._job, *ray.get(items)))
            ray.get(self._shelf.finish.remote(ticket, result))
        return {"item": [ticket]}


def _call(function: Callable[..., Result], *arguments: object) -> Result | InputError:
    """Raised, an InputError would reach the user inside Ray's traceback."""
    try:
        return function(*arguments)
    except (InputError, StoreError) as error:
        return InputError(f"On the Ray node {socket.gethostname()}: {error}")


def _or_raise(result: Result | InputError) -> Result:
    if isinstance(result, InputError):
        raise result
    return result


@contextmanager
def _explaining_errors() -> Iterator[None]:
    from ray.exceptions import RayError

    try:
        yield
    except RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise InputError(
            f"The Ray cluster failed ({cause}). Check that each node has ilfb installed, and "
            "enough memory. Then run again: the scan goes on from where it stopped."
        ) from None


@contextmanager
def connected(address: str, device: str) -> Iterator[Cluster]:
    """A program that is connected to Ray already stays so."""
    try:
        import ray
    except ImportError:
        raise InputError("For --ray, install ilfb with its extra: cleanlab-lite[ray].") from None
    if "WORLD_SIZE" in os.environ:
        raise InputError("--ray and torchrun each share out a scan. Use only one.")
    logger = logging.getLogger("ray.data")
    with ExitStack() as stack:
        stack.enter_context(_stdout_to_stderr())
        if not ray.is_initialized():
            _connect(address)
            stack.callback(ray.shutdown)
        import ray.data  # It sets up its own logging.

        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        cluster = _survey(device)
        if {*cluster.on_each_node(_code_digest)} != {_code_digest()}:
            raise InputError(
                "A Ray node has another version of ilfb. Install this machine's on every node."
            )
        yield cluster


def _connect(address: str) -> None:
    import ray

    found = re.fullmatch(r"auto|\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not found:
        raise InputError(
            f"--ray takes auto, or the head node's HOST:PORT such as head:6379, not '{address}'. "
            "Run ilfb on a node of the cluster, or through `ray job submit`."
        )
    try:
        if found[1]:  # Ray itself would wait for minutes.
            socket.create_connection((found[1], int(found[2])), timeout=10).close()
        # Otherwise Ray's core says that a restart will fail, because of Ray Data's own arguments.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, ray.exceptions.RayError, RuntimeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"Cannot join a Ray cluster at {address} ({cause}). Check the address, and that this "
            "machine is one of its nodes: `ray start --address HOST:PORT` makes it one."
        ) from None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Ray's news of a lost worker would spoil --json. Some of it does not go through Python."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)


def _survey(device: str) -> Cluster:
    import ray

    every = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    has_gpus = device != "cpu" and any(each.get("GPU") for each in every.values())
    nodes = {
        name: own for name, own in every.items() if own.get("GPU" if has_gpus else "CPU", 0) >= 1
    }
    if not nodes:
        raise InputError("The Ray cluster has no node with a core. Add one, or leave out --ray.")
    if has_gpus:
        cores = min(int(own.get("CPU", 0) // own["GPU"]) for own in nodes.values())
        size = sum(int(own["GPU"]) for own in nodes.values())
    else:
        cores = math.gcd(_MAX_CORES, *(int(own["CPU"]) for own in nodes.values()))
        size = sum(int(own["CPU"]) // cores for own in nodes.values())
    return Cluster([*nodes], size, cores, has_gpus)


def _code_digest() -> str:
    """The version number does not change between releases."""
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode()).hexdigest()
