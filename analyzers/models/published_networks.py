"""The networks of the published recipes. Each takes RGB pictures, channels last, and gives logits for each cell."""

import copy

import torch
from monai.networks.blocks.selfattention import SABlock
from monai.networks.nets.resnet import ResNet
from safetensors.torch import load_file
from torch import Tensor, nn

from analyzers.models.networks import pretrained_vit
from analyzers.models.pretrained import resnet_weights
from analyzers.models.shapes import IMAGENET_LEVELS, WIDTH

_RESNETS = {18: ("basic", [2, 2, 2, 2], 512), 50: ("bottleneck", [3, 4, 6, 3], 2048)}


def _normalized(pictures: Tensor) -> Tensor:
    # From plain numbers, as a CUDA graph cannot copy a tensor from the host.
    channels = zip(pictures.unbind(3), *IMAGENET_LEVELS, strict=True)
    normalized = torch.stack([(channel / 255 - mean) / deviation for channel, mean, deviation in channels], dim=3)
    return normalized.permute(0, 3, 1, 2)


class CellResNet(nn.Module):
    """The head comes before the mean over cells. The answer is the same, and the cells' logits are its Grad-CAM."""

    def __init__(self, depth: int, outputs: int) -> None:
        super().__init__()
        block, layers, width = _RESNETS[depth]
        self.depth = depth
        self.body = ResNet(
            block, layers, [64, 128, 256, 512], 2, 3, conv1_t_stride=2, feed_forward=False, bias_downsample=False
        )
        self.head = nn.Linear(width, outputs)

    def from_imagenet(self) -> "CellResNet":
        pretrained = load_file(resnet_weights(self.depth))
        self.body.load_state_dict({name: pretrained[name] for name in self.body.state_dict()})
        nn.init.zeros_(self.head.weight)
        return self

    def stages(self) -> list[nn.Module]:
        net = self.body
        return [nn.Sequential(net.conv1, net.bn1, net.act, net.maxpool), net.layer1, net.layer2, net.layer3, net.layer4]

    def forward(self, pictures: Tensor) -> Tensor:
        features = _normalized(pictures)
        for stage in self.stages():
            features = stage(features)
        logits: Tensor = self.head(features.flatten(2).transpose(1, 2))
        return logits


class UcFormer(nn.Module):
    """The network of Qi et al. (2023).

    One cell, with the four grades' logits, that of moderate or worse, and the picture's contrastive loss.
    """

    def __init__(self, side: int) -> None:
        super().__init__()
        self.body = copy.deepcopy(pretrained_vit(side))
        self.head = nn.Linear(WIDTH, 5)
        nn.init.zeros_(self.head.weight)

    def forward(self, pictures: Tensor) -> Tensor:
        final, hidden = self._tokens(pictures)
        return torch.cat([self.head(final[:, 0]), _contrast(hidden[:, 1:], final[:, 1:])[:, None]], dim=1)[:, None]

    def _tokens(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens after the last block and after the first."""
        patches = self.body.patch_embedding(_normalized(pictures))
        tokens = first = self.body.blocks[0](
            torch.cat([self.body.cls_token.expand(patches.shape[0], -1, -1), patches], 1)
        )
        for block in list(self.body.blocks)[1:]:
            tokens = block(tokens)
        return self.body.norm(tokens), first

    def relevance(self, picture: Tensor, grade: int) -> Tensor:
        """Each patch's part in a grade: attention times its gradient, rolled out (Chefer et al., ICCV 2021)."""
        attentions: list[Tensor] = []
        hooks = []
        for layer in self.modules():
            if isinstance(layer, SABlock):
                layer.use_flash_attention = False  # The fused kernel never forms the attention matrix.
                hooks.append(layer.drop_weights.register_forward_hook(lambda _, __, output: attentions.append(output)))
        try:
            gradients = torch.autograd.grad(self(picture[None])[0, 0, grade], attentions)
        finally:
            for hook in hooks:
                hook.remove()
        rolled = torch.eye(attentions[0].shape[-1])
        for attention, gradient in zip(attentions, gradients, strict=True):
            rolled = rolled + (attention * gradient).clamp(min=0).mean(dim=(0, 1)) @ rolled
        return rolled[0, 1:].detach()


def _contrast(first: Tensor, last: Tensor) -> Tensor:
    """The contrastive loss.

    A patch after the last block should resemble itself after the first more than the other patches do.
    """
    first = nn.functional.layer_norm(first, [WIDTH]) / WIDTH**0.5
    others = (last.sum(dim=1, keepdim=True) - last) / (last.shape[1] - 1)
    return nn.functional.softplus((first * (others - last)).sum(dim=2)).mean(dim=1)
