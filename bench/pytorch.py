"""PyTorch on "cuda", where its operators run on the host, against the same on "cpu"."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from harness import Options, Trial, Unavailable, race, timed, workers
from report import Row

TINY_REPEATS = 1000


def load_torch(device: str, options: Options) -> ModuleType:
    """The CPU's side has none of Softwarp in its process."""
    if find_spec("torch") is None:
        raise Unavailable("needs PyTorch")
    if device == "cuda":
        sys.path.append(os.fspath(options.driver.parent / "python"))
        import_module("softwarp").activate()
    return import_module("torch")


def training_step(device: str, options: Options) -> Trial:
    torch = load_torch(device, options)
    torch.manual_seed(0)
    nn, width, words = torch.nn, options.size(128, 16), 512
    layers = [nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True) for _ in range(2)]
    model, tokens = (
        nn.Sequential(nn.Embedding(words, width), *layers, nn.Linear(width, words)),
        torch.randint(words, (8, 64)),
    )
    expected = model(tokens).detach().numpy()
    model, tokens = model.to(device), tokens.to(device)
    logits = model(tokens).detach().cpu().numpy()
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
        loss.item()

    return Trial(partial(timed, step), lambda: logits, lambda: expected)


def tiny_operator(device: str, options: Options) -> Trial:
    torch = load_torch(device, options)
    x = torch.arange(4.0, device=device)

    def add() -> None:
        for _ in range(TINY_REPEATS):
            x + x

    return Trial(lambda: timed(add) / TINY_REPEATS, lambda: (x + x).cpu().numpy(), lambda: 2 * x.cpu().numpy())


def measure(
    case: str, work: str, setup: Callable[[str, Options], Trial], most: float, options: Options
) -> Iterator[Row]:
    with workers(options, {}, {}) as sides:
        cuda, cpu = race(sides, [partial(setup, "cuda"), partial(setup, "cpu")])
    yield Row.of_times(
        case, f'PyTorch, {work}: time against "cpu"', cuda / cpu, "x", {"cuda": cuda, "cpu": cpu}, at_most=most
    )


CASES = {
    "torch_step": partial(measure, "torch_step", "a small transformer's training step", training_step, 1.15),
    "torch_tiny": partial(measure, "torch_tiny", "a sum of four floats", tiny_operator, 4),
}
