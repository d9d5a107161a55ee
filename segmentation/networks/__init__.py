"""The architectures, one to a file, behind `interface.Network`.

A new one goes into `NETWORKS`, and its name into `synth_backend.defaults`, which needs no torch.
"""

from synth_backend.errors import require_choice

from .deeplabv3 import DeepLabV3
from .fcn import FCN
from .interface import Network
from .maskrcnn import MaskRCNN
from .unet import UNet

NETWORKS: dict[str, type[Network]] = {
    UNet.name: UNet,
    FCN.name: FCN,
    DeepLabV3.name: DeepLabV3,
    MaskRCNN.name: MaskRCNN,
}


def network_class(model: str) -> type[Network]:
    require_choice("model", model, NETWORKS)
    return NETWORKS[model]
