"""ResNet-18 and MobileNetV3-small with timm's ImageNet weights, as ONNX files that give pooled features."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

SIZE = 224
"""The side that both networks were trained at."""


class _Pretrained(nn.Module):
    """Takes a uint8 gray image. Each layer's shape is read from its weights."""

    repository: str

    def __init__(self) -> None:
        super().__init__()
        self.weights = load_file(hf_hub_download(self.repository, "model.safetensors"))

    def conv(self, x: Tensor, name: str, norm: str | None = None, stride: int = 1) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        x = F.conv2d(x, weight, bias, stride, weight.shape[-1] // 2, groups=x.shape[1] // weight.shape[1])
        if norm is None:
            return x
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(self.weights[f"{norm}.{part}"] for part in parts))

    def forward(self, gray: Tensor) -> Tensor:
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 1, 3, 1, 1)
        return self.features((gray / 255 - mean) / deviation).flatten()


class ResNet18(_Pretrained):
    repository = "timm/resnet18.a1_in1k"

    def features(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(self.conv(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
            shrinks = f"{block}.downsample.0.weight" in self.weights
            y = self.conv(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).relu()
            if shrinks:
                x = self.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = (x + self.conv(y, f"{block}.conv2", f"{block}.bn2")).relu()
        return F.adaptive_avg_pool2d(x, 1)


class MobileNetV3Small(_Pretrained):
    repository = "timm/mobilenetv3_small_100.lamb_in1k"

    def excite(self, x: Tensor, block: str) -> Tensor:
        if f"{block}.se.conv_reduce.weight" not in self.weights:
            return x
        squeezed = self.conv(F.adaptive_avg_pool2d(x, 1), f"{block}.se.conv_reduce").relu()
        return x * F.hardsigmoid(self.conv(squeezed, f"{block}.se.conv_expand"))

    def residual(self, x: Tensor, block: str, stride: int, act: Callable[[Tensor], Tensor]) -> Tensor:
        y = act(self.conv(x, f"{block}.conv_pw", f"{block}.bn1"))
        y = self.excite(act(self.conv(y, f"{block}.conv_dw", f"{block}.bn2", stride)), block)
        y = self.conv(y, f"{block}.conv_pwl", f"{block}.bn3")
        return x + y if x.shape == y.shape else y

    def features(self, x: Tensor) -> Tensor:
        x = F.hardswish(self.conv(x, "conv_stem", "bn1", 2))
        x = self.excite(self.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1", 2).relu(), "blocks.0.0")
        x = self.conv(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
        for stage, strides in enumerate([(2, 1), (2, 1, 1), (1, 1), (2, 1, 1)], start=1):
            for index, stride in enumerate(strides):
                x = self.residual(x, f"blocks.{stage}.{index}", stride, F.relu if stage == 1 else F.hardswish)
        x = F.adaptive_avg_pool2d(F.hardswish(self.conv(x, "blocks.5.0.conv", "blocks.5.0.bn1")), 1)
        return F.hardswish(self.conv(x, "conv_head"))


NETWORKS = {"resnet18": ResNet18, "mobilenetv3": MobileNetV3Small}


def export(name: str, path: Path) -> None:
    example = torch.zeros(SIZE, SIZE, dtype=torch.uint8)
    program = torch.onnx.export(NETWORKS[name]().eval(), (example,), input_names=["gray"], verbose=False)
    program.save(path)
