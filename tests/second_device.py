"""Run ilfb commands, given as a JSON list, on a simulated second device.

Its tensors wrap the processor's. As on a GPU, an operation that mixes the two kinds fails, and so
does reading one as a NumPy array. It changes torch for good, so it runs as a process of its own.
"""

import json
import sys
from collections import Counter

import torch
from torch.utils._pytree import tree_flatten, tree_map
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
        checked = (args[0], args[2:]) if op.overloadpacket in INDEXING else (args, kwargs)
        local = [x for x in tree_flatten(checked)[0] if type(x) is torch.Tensor and x.dim()]
        if local and op is not aten.copy_.default:
            raise RuntimeError(f"{op} mixes tensors of two devices")
        stays = (kwargs.get("device") or DEVICE).type != "cpu"
        kwargs |= {"device": CPU} if "device" in kwargs else {}
        outer = {id(x.inner): x for x in tree_flatten((args, kwargs))[0] if isinstance(x, cls)}
        args, kwargs = tree_map(lambda x: x.inner if isinstance(x, cls) else x, (args, kwargs))
        result = op(*args, **kwargs)
        if op._schema.is_mutable:
            return tree_map(lambda x: outer.get(id(x), x), result)
        return tree_map(lambda x: cls(x) if stays and torch.is_tensor(x) else x, result)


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
    from cleanlab_lite.pipeline import extra_views
    from cleanlab_lite.vision import runtime
    from cleanlab_lite.vision.training import pixel_cnn
    from ilfb.main import app

    runtime._find_device = lambda name: runtime.Runtime(DEVICE, torch.float32, name="a second one")
    extra_views.PIXELS_ABOVE_ERROR = 0
    pixel_cnn._MIN_STEPS = pixel_cnn._MAX_STEPS = 10
    for words in commands:
        calls.clear()
        app(words, standalone_mode=False)
        print("operations:", *calls, flush=True)


if __name__ == "__main__":
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    run(json.loads(sys.argv[1]))
