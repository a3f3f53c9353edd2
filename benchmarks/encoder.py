import torch
from monai.networks.blocks.selfattention import SABlock

from analyzers.models.encoder import Encoding
from analyzers.models.networks import Tail, Trunk
from analyzers.utilities.parallel import in_parallel
from benchmarks.baselines import eager_seconds_a_picture
from benchmarks.measure import compare, seconds_of
from tests.support import objects
from tests.support.requirements import real


def run():
    pictures = [objects.load(file, (224, 224)) for file in real("colitis", 40, mayo="2")]

    def encode():
        return list(in_parallel(lambda picture: Encoding(picture).final, pictures))

    encode()
    ours, network = seconds_of(encode) / len(pictures), torch.nn.Sequential(Trunk(224), Tail())
    for layer in network.modules():
        if isinstance(layer, SABlock):
            layer.use_flash_attention = False  # As MONAI comes.
    compare("A picture, against eager torch in fp32", ours, eager_seconds_a_picture(network, pictures), 5)
