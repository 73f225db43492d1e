"""Networks that PyTorch and `inlay train` both train, from the same weights and batches.

The architectures are published ones, some at a small size. Weights and data are seeded random numbers, unless the name says "published".
"""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

warnings.filterwarnings("ignore")

# The model's inputs, in order, and then "labels".
Batch = dict[str, torch.Tensor]

MOMENTUM = 0.9
CLASSES = 10


@dataclass
class Network:
    module: Callable[[], nn.Module]
    data: Callable[[int], Batch]
    # The rates of SGD and AdamW.
    sgd: float
    adamw: float
    batch: int = 8
    loss: str = "cross-entropy"
    # Whether the exporter may fold constants, which merges batch norms into convolutions and copies tied weights.
    folds: bool = True
    batch_statistics: bool = False
    # What writes the file, in the place of an exporter.
    writer: Callable[[Any, Path], None] | None = None

    def build(self) -> nn.Module:
        torch.manual_seed(0)
        return self.module().eval()

    def rows(self, count: int) -> Batch:
        torch.manual_seed(1)
        return self.data(count)

    def export(self, module: nn.Module, batch: Batch, path: Path, exporter: str = "script") -> None:
        if self.writer:
            self.writer(module, path)
            return
        inputs = {name: x[:self.batch] for name, x in batch.items() if name != "labels"}
        options: dict[str, Any] = {"dynamo": True, "optimize": self.folds}
        if exporter == "script":
            axes = {name: {0: "batch"} for name in inputs}
            options = {"dynamo": False, "opset_version": 17, "do_constant_folding": self.folds, "dynamic_axes": axes}
        torch.onnx.export(module, tuple(inputs.values()), str(path), input_names=list(inputs), output_names=["scores"], verbose=False, **options)

    def flags(self, optimizer: str) -> list[str]:
        """The flags with which `inlay train` does what `train` does."""
        flags = ["--no-shuffle", "--json", "--batch", str(self.batch), "--loss", self.loss, "--optimizer", optimizer]
        flags += ["--lr", str(self.sgd), "--momentum", str(MOMENTUM)] if optimizer == "sgd" else ["--lr", str(self.adamw)]
        return flags + ["--batch-statistics"] * self.batch_statistics

    def train(self, module: nn.Module, data: Batch, optimizer: str, steps: int, **options: Any) -> Iterator[dict[str, float]]:
        """Yield each step's loss and milliseconds."""
        for layer in module.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.train(self.batch_statistics)
        weights = module.parameters()
        update = torch.optim.SGD(weights, self.sgd, MOMENTUM, **options) if optimizer == "sgd" else torch.optim.AdamW(weights, self.adamw, **options)
        batches = list(zip(*(x.split(self.batch) for x in data.values())))
        for step in range(steps):
            *inputs, labels = batches[step % len(batches)]
            start = time.perf_counter()
            update.zero_grad()
            loss = LOSSES[self.loss](module(*inputs), labels)
            loss.backward()
            update.step()
            yield {"loss": loss.item(), "ms": 1000 * (time.perf_counter() - start)}


def cross_entropy(scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(scores.transpose(1, 2) if scores.ndim == 3 else scores, labels)


LOSSES: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "cross-entropy": cross_entropy, "mse": functional.mse_loss, "bce": functional.binary_cross_entropy_with_logits}


def varied(module: nn.Module) -> nn.Module:
    """Make parameters that start constant differ, or the exporter would merge the equal ones."""
    for weight in module.parameters():
        if weight.min() == weight.max():
            weight.data += 0.1 * torch.randn_like(weight)
    return module


def settled(module: nn.Module, size: int) -> nn.Module:
    """Give batch norms real statistics, without which a deep random network ignores its input."""
    norms = [layer for layer in module.eval().modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
        nn.init.uniform_(norm.weight, 0.3, 0.8)
        nn.init.normal_(norm.bias, 0.2, 0.2)
    with torch.no_grad():
        module(torch.randn(8, 3, size, size))
    for norm in norms:
        norm.eval().momentum = 0.1
    return module


def folded(module: nn.Module) -> nn.Module:
    """Merge each batch norm into the convolution before it, as an exporter would."""
    for parent in list(module.eval().modules()):
        children = list(parent.named_children())
        for (name, layer), (next_name, next_layer) in zip(children, children[1:]):
            if isinstance(layer, nn.Conv2d) and isinstance(next_layer, nn.BatchNorm2d):
                setattr(parent, name, nn.utils.fuse_conv_bn_eval(layer, next_layer).requires_grad_())
                setattr(parent, next_name, nn.Identity())
    return module


def classified(name: str, *shape: int) -> Callable[[int], Batch]:
    return lambda rows: {name: torch.randn(rows, *shape), "labels": torch.randint(CLASSES, (rows,))}


def vision(name: str, sgd: float, adamw: float, size: int = 64, classes: int = CLASSES, **options: Any) -> Network:
    def module() -> nn.Module:
        import torchvision
        network = settled(varied(torchvision.models.get_model(name, num_classes=classes)), size)
        return folded(network) if options.get("folds", True) else network
    return Network(module, classified("image", 3, size, size), sgd, adamw, **options)


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 96), nn.Tanh(), nn.Linear(96, CLASSES))


def vit() -> nn.Module:
    from torchvision.models import VisionTransformer
    return varied(VisionTransformer(32, 8, num_layers=2, num_heads=4, hidden_dim=64, mlp_dim=128, num_classes=CLASSES))


def convnext() -> nn.Module:
    from torchvision.models.convnext import CNBlockConfig, ConvNeXt
    return varied(ConvNeXt([CNBlockConfig(24, 48, 1), CNBlockConfig(48, None, 2)], num_classes=CLASSES))


def swin() -> nn.Module:
    from torchvision.models import SwinTransformer
    return varied(SwinTransformer([2, 2], 24, [2, 2], [2, 4], [4, 4], num_classes=CLASSES))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(4, outputs), nn.SiLU())
        self.top, self.middle, self.bottom = block(3, 16), block(16, 32), block(32, 48)
        self.widen, self.middle_up, self.top_up = nn.ConvTranspose2d(48, 32, 4, 2, 1), block(64, 24), block(40, 16)
        self.head = nn.Conv2d(16, 3, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        top = self.top(image)
        middle = self.middle(functional.max_pool2d(top, 2))
        bottom = self.bottom(functional.avg_pool2d(middle, 2))
        middle = self.middle_up(torch.cat([self.widen(bottom), middle], 1))
        return self.head(self.top_up(torch.cat([functional.interpolate(middle, scale_factor=2.0, mode="bilinear"), top], 1)))


def unet(loss: str, labels: Callable[[torch.Tensor], torch.Tensor]) -> Network:
    def data(rows: int) -> Batch:
        image = torch.randn(rows, 3, 24, 24)
        return {"image": image, "labels": labels(image)}
    return Network(lambda: varied(UNet()), data, 0.05, 3e-3, batch=4, loss=loss)


class Recurrent(nn.Module):
    def __init__(self, layer: type[nn.LSTM | nn.GRU]) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(100, 24), nn.Linear(2 * 40, CLASSES)
        self.layers = layer(24, 40, num_layers=2, batch_first=True, bidirectional=True)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(self.embedding(tokens))[0][:, -1])


def recurrent(layer: type[nn.LSTM | nn.GRU]) -> Network:
    def data(rows: int) -> Batch:
        return {"tokens": torch.randint(100, (rows, 12)), "labels": torch.randint(CLASSES, (rows,))}
    return Network(lambda: Recurrent(layer), data, 0.2, 5e-3)


class Classifier(nn.Module):
    """A linear layer on an encoder's first token, or on the mean of its tokens."""

    def __init__(self, encoder: Any, takes_mean: bool = False) -> None:
        super().__init__()
        self.encoder, self.head, self.takes_mean = encoder, nn.Linear(encoder.config.hidden_size, CLASSES), takes_mean

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor) -> torch.Tensor:
        tokens = self.encoder(input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids).last_hidden_state
        if not self.takes_mean:
            return self.head(tokens[:, 0])
        mask = attention_mask[..., None].to(tokens.dtype)
        return self.head((tokens * mask).sum(1) / mask.sum(1))


def sentences(length: int) -> Callable[[int], Batch]:
    def data(rows: int) -> Batch:
        mask = (torch.arange(length) < torch.randint(length // 2, length + 1, (rows, 1))).long()
        return {"input_ids": torch.randint(1000, 30522, (rows, length)) * mask, "attention_mask": mask, "token_type_ids": torch.zeros_like(mask),
                "labels": torch.randint(CLASSES, (rows,))}
    return data


def minilm(takes_mean: bool = False) -> nn.Module:
    import transformers
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    return Classifier(varied(transformers.BertModel(config, add_pooling_layer=False)), takes_mean)


def published_minilm() -> nn.Module:
    import transformers
    transformers.logging.set_verbosity_error()
    return Classifier(transformers.BertModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False))


def write_published_minilm(module: Classifier, path: Path) -> None:
    """Put the module's head on the export that the hub has."""
    import onnx
    from huggingface_hub import hf_hub_download
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    graph = model.graph
    added = {"first": torch.tensor(0), "head.weight": module.head.weight, "head.bias": module.head.bias}
    graph.initializer.extend(onnx.numpy_helper.from_array(value.detach().numpy(), name) for name, value in added.items())
    graph.node.extend([onnx.helper.make_node("Gather", [graph.output[0].name, "first"], ["first_token"], axis=1),
                       onnx.helper.make_node("Gemm", ["first_token", "head.weight", "head.bias"], ["scores"], transB=1)])
    graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["batch_size", CLASSES]))
    onnx.save(model, path)


class LanguageModel(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=torch.ones_like(input_ids), use_cache=False).logits


def decoder(kind: str, tied: bool, **sizes: int) -> Network:
    vocabulary = 200

    def module() -> nn.Module:
        import transformers
        config = transformers.AutoConfig.for_model(kind, vocab_size=vocabulary, hidden_size=64, num_hidden_layers=2, num_attention_heads=4,
                                                   max_position_embeddings=32, bos_token_id=0, eos_token_id=0, tie_word_embeddings=tied, **sizes)
        return LanguageModel(varied(transformers.AutoModelForCausalLM.from_config(config)))

    def data(rows: int) -> Batch:
        tokens = torch.randint(vocabulary, (rows, 17))
        return {"input_ids": tokens[:, :-1], "labels": tokens[:, 1:]}
    return Network(module, data, 0.1, 2e-3, batch=4, folds=not tied)


# The rates make the loss fall. Those of deep networks with ReLUs are small, or PyTorch would not agree with itself in float64.
CHECKED = {
    "mlp": Network(mlp, classified("features", 64), 0.05, 1e-3),
    "resnet18": vision("resnet18", 3e-5, 3e-6),
    "resnet18_unfolded": vision("resnet18", 3e-5, 3e-6, folds=False),
    "resnet18_batch_statistics": vision("resnet18", 1e-4, 3e-6, folds=False, batch_statistics=True),
    "mobilenet_v2": vision("mobilenet_v2", 5e-5, 1e-5),
    "efficientnet_b0": vision("efficientnet_b0", 1e-4, 1e-4, folds=False),
    "convnext": Network(convnext, classified("image", 3, 32, 32), 0.02, 1e-3),
    "vit": Network(vit, classified("image", 3, 32, 32), 0.01, 1e-3),
    "swin": Network(swin, classified("image", 3, 32, 32), 0.02, 1e-3),
    "unet_classes": unet("cross-entropy", lambda image: image.argmax(1)),
    "unet_mse": unet("mse", lambda image: image.flip(1)),
    "unet_bce": unet("bce", lambda image: (image > 0).float()),
    "lstm": recurrent(nn.LSTM),
    "gru": recurrent(nn.GRU),
    "minilm": Network(minilm, sentences(16), 1e-3, 5e-5),
    "published_minilm": Network(published_minilm, sentences(16), 1e-2, 5e-5, writer=write_published_minilm),
    "gpt2": decoder("gpt2", tied=False),
    "gpt2_tied": decoder("gpt2", tied=True),
    "llama": decoder("llama", tied=False, intermediate_size=96, num_key_value_heads=2),
}

RACED = {name: vision(name, 1e-4, 1e-5, size=224, classes=1000, batch=16) for name in ("resnet18", "resnet50", "mobilenet_v2")} | {
    "resnet18_batch_statistics": vision("resnet18", 1e-4, 1e-5, size=224, classes=1000, batch=16, folds=False, batch_statistics=True),
    "minilm": Network(minilm, sentences(64), 1e-4, 1e-5, batch=16),
    "minilm_mean": Network(lambda: minilm(takes_mean=True), sentences(64), 1e-4, 1e-5, batch=16),
}
