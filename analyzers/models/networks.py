"""The torch networks. DINOv2-small is cut into a trunk that tasks share and a tail that each may tune."""

import copy
from functools import cache

import torch
from monai.networks.blocks.selfattention import SABlock
from monai.networks.nets.resnet import ResNet
from monai.networks.nets.vit import ViT
from safetensors.torch import load_file
from torch import Tensor, nn

from analyzers.models.folder import Weights
from analyzers.models.pretrained import encoder_weights
from analyzers.models.shapes import IMAGENET_LEVELS, INPUT_SIDE, PATCH_SIDE, SHARED_BLOCKS, WIDTH


class Trunk(nn.Module):
    """The network from RGB pictures, 0 to 255 with channels last, to the tokens after the shared blocks."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        vit = copy.deepcopy(pretrained_vit(side))  # Moving it to a GPU must not move the cached one.
        self.embedding = vit.patch_embedding
        self.class_token = vit.cls_token
        self.blocks = nn.Sequential(*list(vit.blocks)[:SHARED_BLOCKS])
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_LEVELS[0]))
        self.register_buffer("deviation", 255 * torch.tensor(IMAGENET_LEVELS[1]))

    def forward(self, pictures: Tensor) -> Tensor:
        patches = self.embedding(((pictures - self.mean) / self.deviation).permute(0, 3, 1, 2))
        tokens: Tensor = self.blocks(torch.cat([self.class_token.expand(patches.shape[0], -1, -1), patches], dim=1))
        return tokens


class Tail(nn.Module):
    """The remaining blocks, as pretrained."""

    def __init__(self) -> None:
        super().__init__()
        vit = pretrained_vit(INPUT_SIDE)
        self.blocks = copy.deepcopy(nn.Sequential(*list(vit.blocks)[SHARED_BLOCKS:]))
        self.norm = copy.deepcopy(vit.norm)

    def forward(self, tokens: Tensor) -> Tensor:
        final: Tensor = self.norm(self.blocks(tokens))
        return final


class PatchScorer(nn.Module):
    """A tail of its own, and logits for each patch beside the class token. Their mean is the picture's."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.tail = Tail()
        self.head = nn.Linear(2 * WIDTH, outputs)

    def forward(self, tokens: Tensor) -> Tensor:
        final = self.tail(tokens)
        patches = final[:, 1:]
        logits: Tensor = self.head(torch.cat([final[:, :1].expand_as(patches), patches], dim=2))
        return logits


class CoverageNet(nn.Module):
    """The network that marks hidden mucosa in a capsule frame.

    It gives a logit for each threshold of the score, then the marks.
    """

    def __init__(self) -> None:
        super().__init__()
        self.resnet = ResNet(
            "basic", [2] * 4, [64, 128, 256, 512], 2, 3, conv1_t_stride=2, feed_forward=False, bias_downsample=False
        )
        del self.resnet.layer4
        self.cells = nn.Conv2d(256, 1, 1)
        self.head = nn.Linear(1, 4)
        # It starts at the scale's own limits: 75%, 50%, 25% and 10% hidden.
        self.head.weight.data.fill_(-3)
        self.head.bias.data = 3 * torch.tensor([0.75, 0.5, 0.25, 0.1]).logit()

    def forward(self, pictures: Tensor) -> Tensor:
        net, features = self.resnet, ((pictures - 115) / 58).permute(0, 3, 1, 2)
        for layer in (net.conv1, net.bn1, net.act, net.maxpool, net.layer1, net.layer2, net.layer3):
            features = layer(features)
        hidden = self.cells(features).float().sigmoid().flatten(1)
        share = 0.002 + 0.996 * hidden.mean(dim=1, keepdim=True)
        return torch.cat([(share / (1 - share)).log() * self.head.weight.T + self.head.bias, hidden], dim=1)


def with_weights(network: nn.Module, weights: Weights) -> nn.Module:
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network


@cache
def pretrained_vit(side: int) -> ViT:
    vit = ViT(3, side, PATCH_SIDE, WIDTH, 4 * WIDTH, 12, 6, classification=True, spatial_dims=2, qkv_bias=True)
    del vit.classification_head
    for block in vit.blocks:
        del block.norm_cross_attn
    for layer in vit.modules():
        if isinstance(layer, nn.LayerNorm):
            layer.eps = 1e-6
        if isinstance(layer, SABlock):
            layer.use_flash_attention = True  # One operation, for which runtimes have a fast kernel.
    vit.load_state_dict(_in_monai_names(load_file(encoder_weights()), side // PATCH_SIDE))
    return vit.eval()


def _in_monai_names(source: dict[str, Tensor], patches: int) -> dict[str, Tensor]:
    positions = source["embeddings.position_embeddings"]
    side = round((positions.shape[1] - 1) ** 0.5)
    grid = positions[:, 1:].reshape(1, side, side, WIDTH).permute(0, 3, 1, 2)
    grid = nn.functional.interpolate(grid, size=(patches, patches), mode="bicubic", align_corners=False)
    state = {
        "cls_token": source["embeddings.cls_token"] + positions[:, :1],
        "patch_embedding.position_embeddings": grid.flatten(2).transpose(1, 2),
    }
    for kind in ("weight", "bias"):
        state[f"patch_embedding.patch_embeddings.{kind}"] = source[f"embeddings.patch_embeddings.projection.{kind}"]
        state[f"norm.{kind}"] = source[f"layernorm.{kind}"]
        for index in range(12):
            theirs, ours = f"encoder.layer.{index}", f"blocks.{index}"
            state[f"{ours}.attn.qkv.{kind}"] = torch.cat(
                [source[f"{theirs}.attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
            )
            for their_name, our_name in (("norm1", "norm1"), ("norm2", "norm2"), ("mlp.fc1", "mlp.linear1")):
                state[f"{ours}.{our_name}.{kind}"] = source[f"{theirs}.{their_name}.{kind}"]
            # MONAI's blocks have no LayerScale, so each is folded into the projection before it.
            for number, their_name, our_name in (
                (1, "attention.output.dense", "attn.out_proj"),
                (2, "mlp.fc2", "mlp.linear2"),
            ):
                scale = source[f"{theirs}.layer_scale{number}.lambda1"]
                projection = source[f"{theirs}.{their_name}.{kind}"]
                state[f"{ours}.{our_name}.{kind}"] = projection * (scale[:, None] if kind == "weight" else scale)
    return state
