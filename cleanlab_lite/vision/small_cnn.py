"""The ILFB paper's MNIST network. Importing this module makes it known to timm."""

from typing import Any

from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn

MIN_IMAGE_SIZE = 16  # The two convolutions and poolings leave one pixel of this.

default_cfgs = generate_default_cfgs(
    {
        "small_cnn": {
            "input_size": (3, 28, 28),
            "fixed_input_size": True,
            "mean": (0.5, 0.5, 0.5),
            "std": (0.5, 0.5, 0.5),
            "first_conv": "body.0",
            "classifier": "head",
        }
    }
)


class SmallCNN(nn.Module):
    """20 then 50 filters of 5x5, each with tanh and 2x2 max pooling, then 500 tanh units."""

    def __init__(
        self, num_classes: int = 1000, in_chans: int = 3, img_size: int | tuple[int, int] = 28
    ) -> None:
        super().__init__()
        side = img_size if isinstance(img_size, int) else img_size[0]
        if side < MIN_IMAGE_SIZE:
            raise ValueError(f"it needs {MIN_IMAGE_SIZE} pixels at least")
        self.num_classes = num_classes
        self.num_features = 500
        # tanh is monotonic, so it commutes with max pooling, and is cheaper after it.
        self.body = nn.Sequential(
            nn.Conv2d(in_chans, 20, 5),
            nn.MaxPool2d(2),
            nn.Tanh(),
            nn.Conv2d(20, 50, 5),
            nn.MaxPool2d(2),
            nn.Tanh(),
            nn.Flatten(),
            nn.Linear(50 * (((side - 4) // 2 - 4) // 2) ** 2, self.num_features),
            nn.Tanh(),
        )
        self.head = nn.Linear(self.num_features, num_classes) if num_classes else nn.Identity()

    def get_classifier(self) -> nn.Module:
        return self.head

    def forward_features(self, images: Tensor) -> Tensor:
        return self.body(images)

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        return features if pre_logits else self.head(features)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.body(images))


def small_cnn(pretrained: bool = False, **arguments: Any) -> nn.Module:
    return build_model_with_cfg(SmallCNN, "small_cnn", pretrained, **arguments)


register_model(small_cnn)
