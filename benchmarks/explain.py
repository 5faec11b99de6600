"""Time occlusion maps beside Captum's `Occlusion` on the same model and patches, then all of `reviewdesk explain`."""

import argparse
import json
import shutil
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from captum.attr import Occlusion
from processes import WORK, python
from resnet import MEAN, SIZE, STD, resnet18

from reviewdesk.cli.common import table
from reviewdesk.demo.labelled_set import write_labelled
from reviewdesk.demo.receipts import made_up
from reviewdesk.explain.protocol import Protocol
from reviewdesk.lake import Lake
from reviewdesk.project import Project, init
from reviewdesk.release.adopt import adopt
from reviewdesk.release.split import split
from reviewdesk.release.train import train
from reviewdesk.scoring import occlusion, training
from reviewdesk.scoring.images import Preprocessing, decode_image
from reviewdesk.scoring.model import Model

PROJECT = WORK / "explain"
OURS, DEFAULT = "reviewdesk", "Captum, defaults"
BATCHES = (4, 16, 64)

Images = list[tuple[occlusion.Pixels, occlusion.Pixels]]  # each with its baseline


def reference_project() -> Project:
    """The reference model, trained on generated captures. It is kept, since making it is no part of the timing."""
    if not list(PROJECT.glob("releases/[!.]*")):
        shutil.rmtree(PROJECT, ignore_errors=True)
        init(PROJECT)
        project = Project(PROJECT)
        split(project, write_labelled(PROJECT, made_up(1400), 1400))
        adopt(project, 0.9, model=train(project, steps=800)["model"])
    return Project(PROJECT)


def with_reviewdesk(model: Model, images: Images, protocol: Protocol) -> np.ndarray:
    height, width, _ = model.preprocessing.shape
    boxes = occlusion.patches(height, width, protocol.patch, protocol.stride)
    results = occlusion.occlude(model, (occlusion.Probes(*pair, [occlusion.NOTHING, *boxes]) for pair in images))
    return np.array([occlusion.heat_map(logits[0, 0] - logits[1:, 0], boxes, height, width) for logits in results])


def with_captum(network: torch.nn.Module, model: Model, images: Images, protocol: Protocol, batch: int) -> np.ndarray:
    channels, maps = model.preprocessing.channels, []
    window, strides = ((channels, size, size) for size in (protocol.patch, protocol.stride))
    for pair in images:
        image, baseline = model.normalise(torch.from_numpy(np.stack(pair))).contiguous().split(1)
        found = Occlusion(network).attribute(image, window, strides, baseline, 0, perturbations_per_eval=batch)
        maps.append(found[0, 0].numpy())
    return np.array(maps)


def compare(
    title: str, network: torch.nn.Module, preprocessing: Preprocessing, paths: list[Path], repeats: int
) -> None:
    example = torch.zeros(2, preprocessing.channels, preprocessing.height, preprocessing.width)
    program = torch.export.export(network, (example,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    model, protocol = Model(program, preprocessing, 3, "cpu"), Protocol().fitted(*example.shape[2:])
    framed = [decode_image(path.read_bytes(), preprocessing, False) for path in paths]
    images = [(pixels, occlusion.make_baseline("paper", pixels, frame, 0)) for pixels, frame, _ in framed]

    captum = partial(with_captum, network, model, images, protocol)
    ways: dict[str, Callable[[], np.ndarray]] = {DEFAULT: partial(captum, 1)}
    ways |= {f"Captum, {batch} a batch": partial(captum, batch) for batch in BATCHES}
    ways[OURS] = partial(with_reviewdesk, model, images, protocol)
    maps, seconds, cpu_seconds = {}, {name: [] for name in ways}, {name: [] for name in ways}
    for _ in range(repeats):
        for name, way in ways.items():
            start, cpu_start = time.perf_counter(), time.process_time()
            maps[name] = way()
            seconds[name].append(time.perf_counter() - start)
            cpu_seconds[name].append(time.process_time() - cpu_start)

    rows = [
        [
            name,
            round(median := statistics.median(times), 2),
            f"{min(times):.2f} to {max(times):.2f}",
            round(statistics.median(cpu_seconds[name]), 2),
            round(statistics.median(seconds[DEFAULT]) / median, 2),
            f"{np.abs(maps[name] - maps[DEFAULT]).max():.1e}",
        ]
        for name, times in seconds.items()
    ]
    print(f"{title}: {len(images)} maps, patch {protocol.patch}, stride {protocol.stride}, median of {repeats}")
    print(table(["", "seconds", "range", "CPU seconds", "times Captum's defaults", "largest gap"], rows), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--resnet", action="store_true", help="time one map of ResNet-18 too: about two minutes more")
    parser.add_argument("--maps-only", action="store_true", help="leave out the whole occlusion test")
    arguments = parser.parse_args()
    project = reference_project()
    paths = sorted(PROJECT.glob("images/*.jpg"))[: arguments.maps]

    if not arguments.maps_only:
        cost = python("-m", "reviewdesk", "explain", "--project", PROJECT)
        result = Lake(project.lake).latest("explanations")
        print(f"The default occlusion test: {cost.seconds:.1f} s and {cost.gigabytes:.2f} GB for the whole process.")
        print(json.dumps({key: result[key] for key in ("verdict", "forward_passes", "sample")}), end="\n\n")

    # Captum gets the plain module, as its users would give it.
    preprocessing = Preprocessing(**project.settings.model.model_dump())
    network = training.Network(preprocessing, 3).eval().requires_grad_(False)
    weights = torch.export.load(PROJECT / "model.pt2").state_dict
    network.load_state_dict({name.removeprefix("model."): weight for name, weight in weights.items()})
    compare("The reference model", network, preprocessing, paths, arguments.repeats)
    if arguments.resnet:
        compare(
            "ResNet-18", resnet18(), Preprocessing(SIZE, SIZE, 3, MEAN, STD, "stretch"), paths[:1], arguments.repeats
        )


if __name__ == "__main__":
    main()
