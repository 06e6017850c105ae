"""The training loop for a whole network."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.pixel_memmap import PixelMemmap
from cleanlab_lite.progress import Advance
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.batches import augment, shuffled_batches
from cleanlab_lite.vision.training.checkpoints import State

_WEIGHT_DECAY, _LAYER_DECAY, _MAX_GRADIENT_NORM = 0.05, 0.8, 1.0
"""Judgements, like the rates in `_default_lr`: usual values for fine-tuning with AdamW."""


@dataclass(frozen=True)
class TrainConfig:
    """An epoch is `steps` updates however few rows are selected, so rounds are equally long."""

    epochs: int
    steps: int
    batch_size: int
    lr: float | None


class Trainer:
    """AdamW with warm-up and cosine decay, and layer-wise rate decay for a pretrained network.

    `log_prior` (K,) is added to the logits in the loss, so the network need not learn class sizes.
    """

    def __init__(
        self,
        model: nn.Module,
        backbone: Backbone,
        pixels: PixelMemmap,
        config: TrainConfig,
        runtime: Runtime,
        log_prior: Floats,
    ) -> None:
        from timm.optim import create_optimizer_v2  # Late, since a scan with a head needs neither.
        from timm.scheduler import CosineLRScheduler

        self.model = model.to(runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._ddp_model = self.model
        if ranks.world_size() > 1:
            least = 2 * ranks.world_size()
            if config.batch_size < least:
                raise InputError(f"The ranks share each batch. Give --batch-size {least} at least.")
            self._ddp_model = nn.parallel.DistributedDataParallel(self.model, static_graph=True)
        self.epoch = 0
        self._backbone, self._pixels, self._config = backbone, pixels, config
        self._runtime, self._log_prior = runtime, log_prior
        self._optimizer = create_optimizer_v2(
            model,
            "adamw",
            lr=config.lr or _default_lr(model, backbone),
            weight_decay=_WEIGHT_DECAY,
            layer_decay=_LAYER_DECAY if backbone.weights else None,
            fused=True,
        )
        updates = max(config.epochs * config.steps, 2)
        self._schedule = CosineLRScheduler(
            self._optimizer, updates, warmup_t=updates // 10, t_in_epochs=False
        )
        self._scaler = torch.amp.GradScaler(enabled=runtime.dtype == torch.float16)

    def train_epoch(self, labels: Labels, targets: Targets, seed: int, advance: Advance) -> None:
        """Train one epoch. Its randomness depends only on `seed` and its number, so it resumes."""
        rng = np.random.default_rng([seed, self.epoch, ranks.rank()])
        torch.manual_seed(int(rng.integers(1 << 62)))
        used = np.flatnonzero(targets.weights)
        rows, share = self._pixels.training_share(used)
        steps, size = self._config.steps, self._config.batch_size // ranks.world_size()
        weights = (share * targets.weights / targets.weights[used].mean()).astype(np.float32)
        send = self._runtime.send
        log_prior = send(self._log_prior)
        self.model.train()
        for step, batch in enumerate(shuffled_batches(rows, steps, size, rng)):
            self._schedule.step_update(self.epoch * steps + step)
            images = augment(self._inputs(batch))
            with self._runtime.autocast():
                logits = self._ddp_model(images)
            classes, wanted = np.maximum(labels.given[batch, None], 0), weights[batch, None]
            if targets.soft_labels is not None:
                classes = labels.candidates.classes[batch]
                wanted = wanted * targets.soft_labels[batch]
            log_probs = (logits.float() + log_prior).log_softmax(1)
            listed = log_probs.gather(1, send(classes.astype(np.int64)))
            self._update(-(listed * send(wanted)).sum(1).mean())
            advance(1)
        self.epoch += 1
        self.log_probs(used[: 2 * self._config.batch_size], labels)  # Raises if it has diverged.

    def log_probs(self, rows: Ints, labels: Labels, with_prior: bool = False) -> Floats:
        """Log-probabilities of the sorted `rows`, in the columns of `labels.candidates`.

        With `with_prior`, the log of each class's size is first added to the logits.
        """
        self.model.eval()
        own, classes = self._pixels.own(rows), labels.candidates.classes
        found = np.empty((len(own), classes.shape[1]), np.float32)
        for block in blocks(len(own), 2 * self._config.batch_size):
            with torch.no_grad(), self._runtime.autocast():
                logits = self.model(self._inputs(own[block])).float().cpu().numpy()
            if with_prior:
                logits = logits + self._log_prior
            found[block] = labels.candidates[own[block]].shorten(logits)
        log_probs = np.empty((len(rows), classes.shape[1]), np.float32)
        for each, values in ranks.all_gather((own, found)):
            log_probs[np.searchsorted(rows, each)] = values
        if not np.isfinite(log_probs).all():
            raise InputError("Training diverged. Run again with a lower --lr.")
        return log_probs

    def state(self) -> State:
        scale = self._scaler.state_dict()
        counters = [self.epoch, scale.get("scale", 1), scale.get("_growth_tracker", 0)]
        state = {f"model/{name}": tensor for name, tensor in self.model.state_dict().items()}
        for index, tensors in self._optimizer.state_dict()["state"].items():
            state |= {f"optimizer/{index}/{name}": tensor for name, tensor in tensors.items()}
        return state | {"counters": torch.tensor(counters).double()}

    def restore(self, state: State) -> None:
        weights: State = {}
        moments: dict[int, State] = {}
        for key, tensor in state.items():
            match key.split("/"):
                case ["model", name]:
                    weights[name] = tensor
                case ["optimizer", index, name]:
                    moments.setdefault(int(index), {})[name] = tensor
        self.model.load_state_dict(weights)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        # A fused optimiser needs each moment to have the memory layout of its parameter.
        for parameter, tensors in self._optimizer.state.items():
            for name, tensor in tensors.items():
                if tensor.shape == parameter.shape:
                    tensors[name] = torch.empty_like(parameter).copy_(tensor)
        epoch, scale, tracker = state["counters"].tolist()
        self.epoch = int(epoch)
        self._scaler.load_state_dict(
            self._scaler.state_dict() | {"scale": scale, "_growth_tracker": int(tracker)}
        )

    def _inputs(self, rows: Ints) -> Tensor:
        return self._backbone.normalise(self._runtime.send(self._pixels[rows]))

    def _update(self, loss: Tensor) -> None:
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self.model.parameters(), _MAX_GRADIENT_NORM)
        self._scaler.step(self._optimizer)
        self._scaler.update()


def _default_lr(model: nn.Module, backbone: Backbone) -> float:
    """Networks with layer norms, such as transformers, need far lower rates than ResNets."""
    has_layer_norm = any(isinstance(module, nn.LayerNorm) for module in model.modules())
    if backbone.weights:
        return 5e-5 if has_layer_norm else 1e-3
    return 5e-4 if has_layer_norm else 2e-3
