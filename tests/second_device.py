"""Run ilfb commands, given as a JSON list, on a simulated second device.

Its tensors wrap the processor's. As on a GPU, an operation that mixes the two kinds fails, and so
does reading one as a NumPy array. It changes torch for good, so it runs as a process of its own.
"""

import json
import sys
from collections import Counter

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("second")
DEVICE, CPU, aten = torch.device("second:0"), torch.device("cpu"), torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
calls = Counter()


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        with torch.inference_mode(inner.is_inference()):
            made = cls._make_wrapper_subclass(
                cls, inner.shape, dtype=inner.dtype, device=DEVICE, **layout
            )
        made.inner = inner
        return made

    def tolist(self):
        return self.inner.tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        kwargs, calls[op.overloadpacket.__name__] = dict(kwargs or {}), 1
        if op.overloadpacket is aten.to:  # Only in inference mode does it get here undecomposed.
            return op.decompose(*args, **kwargs)
        outer, local = {}, []

        def unwrap(value):
            if isinstance(value, cls):
                outer[id(value.inner)] = value
                return value.inner
            if isinstance(value, torch.Tensor) and value.dim():
                local.append(value)
            return value

        args = each_of(unwrap, args)
        kwargs = {name: each_of(unwrap, value) for name, value in kwargs.items()}
        if op.overloadpacket in INDEXING:  # Indices may stay on the processor.
            local = [x for x in local if not any(x is index for index in args[1])]
        if local and op is not aten.copy_.default:
            raise RuntimeError(f"{op} mixes tensors of two devices")
        stays = (kwargs.get("device") or DEVICE).type != "cpu"
        result = op(*args, **kwargs | ({"device": CPU} if "device" in kwargs else {}))
        if op._schema.is_mutable:
            return each_of(lambda x: outer.get(id(x), x), result)
        return each_of(lambda x: cls(x) if stays and torch.is_tensor(x) else x, result)


def each_of(function, value):
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)([each_of(function, x) for x in value])
    return function(value)


def factory(op):
    return lambda *args, **kwargs: Remote(op(*args, **kwargs | {"device": CPU}))


library = torch.library.Library("aten", "IMPL")
for name in ("empty.memory_format", "empty_strided", "arange", "arange.start_step", "arange.start"):
    packet, _, overload = name.partition(".")
    library.impl(
        name, factory(getattr(getattr(aten, packet), overload or "default")), "PrivateUse1"
    )


def copy_from(source, target, non_blocking=False):  # torch.tensor(..., device=...) ends up here.
    target.inner.copy_(source)
    return target


library.impl("_copy_from", copy_from, "PrivateUse1")


def run(commands):
    from cleanlab_lite.scoring import rounds
    from cleanlab_lite.scoring.views import probes
    from cleanlab_lite.scoring.views.pixel_cnn import SmallNetwork
    from cleanlab_lite.vision import runtime
    from cleanlab_lite.vision.training import pixel_cnn
    from ilfb.main import app

    runtime._find_device = lambda name: runtime.Runtime(DEVICE, torch.float32, name="a second one")
    rounds.WARM_UP_ROUNDS, rounds._DEFAULT_ROUNDS["rlvi"] = 1, 1
    pixel_cnn._MIN_STEPS = pixel_cnn._MAX_STEPS = 10
    for words in commands:
        calls.clear()
        # Only the scan into `views` gets every view.
        SmallNetwork.is_worthwhile = lambda *_, wanted="views" in words: wanted
        probes.PATCHES_ABOVE_ERROR = -1
        app(words, standalone_mode=False)
        print("operations:", *calls, flush=True)


if __name__ == "__main__":
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    run(json.loads(sys.argv[1]))
