"""Real weights, against their own libraries' evaluation pipelines. `make test-all` installs those libraries."""

import tomllib
from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from PIL import Image

import reviewdesk
from reviewdesk.scoring.images import load_image
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.release_writer import write_release

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(find_spec, ["timm", "transformers"])), reason="pip install '.[pretrained]'"),
]


@pytest.fixture(scope="module", autouse=True)
def torchvision():
    """PyPI's torchvision is built for CUDA. Beside a CPU build of torch, it imports only once these are declared."""
    with suppress(RuntimeError):
        if torch.version.cuda is None:
            for name in ("nms", "qnms"):
                torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou) -> Tensor")
    return pytest.importorskip("torchvision")


@pytest.fixture
def receipts(shared):
    folder = shared / "data/receipts"
    return [*sorted((folder / "small").iterdir())[::45], *sorted((folder / "scans").glob("*.jpg"))[:2]]


def fetched(load, name, **options):
    try:
        return load(name, **options)
    except Exception as error:  # each library has its own errors for a hub that cannot be reached
        pytest.skip(f"{name} cannot be fetched: {error}")


def gap(model, processor, prepare, receipts, tmp_path, capsys):
    """The largest difference in a logit, under the settings that `export` prints."""
    reviewdesk.export(model, tmp_path / "m.pt2", processor)
    settings = tomllib.loads(capsys.readouterr().out)["model"]
    manifest = Manifest(classes=list(map(str, range(1000))), threshold=0.9, preprocessing=settings)
    ours = write_release(tmp_path, manifest, tmp_path / "m.pt2").decide(receipts)["logits"].to_pylist()
    with torch.no_grad():
        output = model.eval()(torch.stack([prepare(Image.open(path).convert("RGB")) for path in receipts]))
    return np.abs(np.array(ours) - getattr(output, "logits", output).numpy()).max()


def test_timms_resnet_18_gives_timms_logits(receipts, tmp_path, capsys):
    import timm

    model = fetched(timm.create_model, "resnet18.a1_in1k", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    assert gap(model, None, prepare, receipts, tmp_path, capsys) < 0.001


def test_torchvisions_resnet_18_gives_torchvisions_logits(torchvision, receipts, tmp_path, capsys):
    import timm

    model, weights = torchvision.models.resnet18(), torchvision.models.ResNet50_Weights.IMAGENET1K_V2  # 224 of 232
    model.load_state_dict(fetched(timm.create_model, "resnet18.a1_in1k", pretrained=True).state_dict())
    assert gap(model, weights, weights.transforms(), receipts, tmp_path, capsys) < 0.001


@pytest.mark.parametrize(
    ("name", "backend"),
    [("microsoft/resnet-50", "pil"), ("microsoft/resnet-50", "torchvision"), ("google/vit-base-patch16-224", None)],
)
def test_a_transformers_model_gives_the_logits_of_its_own_processor(name, backend, receipts, tmp_path, capsys):
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    model = fetched(AutoModelForImageClassification.from_pretrained, name)
    processor = fetched(AutoImageProcessor.from_pretrained, name, backend=backend)

    def prepare(image):
        return processor(image, return_tensors="pt")["pixel_values"][0]

    assert gap(model, processor, prepare, receipts, tmp_path, capsys) < 0.001


def test_other_pipelines_give_their_own_pixels_or_say_that_they_do_not(receipts):
    import timm
    import transformers
    from torchvision.transforms import v2

    from reviewdesk.scoring.declared_settings import declared_preprocessing

    to_float, crop = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)], [v2.Resize(235), v2.CenterCrop(224)]
    exact = [
        timm.data.create_transform((3, 256, 160), crop_pct=0.9, interpolation="lanczos"),
        timm.data.create_transform(224, crop_mode="squash", interpolation="nearest"),
        v2.Compose([v2.Grayscale(), v2.Resize((256, 160)), *to_float, v2.Normalize([0.5], [0.5])]),
        v2.Compose([v2.ToImage(), *crop, *to_float]),
        transformers.DeiTImageProcessor(),
        transformers.BitImageProcessorPil(),
        transformers.MobileNetV2ImageProcessor(),
        transformers.ConvNextImageProcessor(size={"shortest_edge": 384}),
    ]
    for processor in exact:
        settings, note = declared_preprocessing(None, processor)
        assert "exactly" in note, processor
        for path in receipts:
            theirs = processor(Image.open(path).convert("RGB"))
            theirs = np.asarray(theirs if torch.is_tensor(theirs) else theirs["pixel_values"][0]).transpose(1, 2, 0)
            assert np.abs((load_image(path, settings) / 255 - settings.mean) / settings.std - theirs).max() < 1e-5
    in_bgr = transformers.MobileViTImageProcessor(size={"shortest_edge": 288})
    for processor in (v2.Compose([*to_float, *crop]), in_bgr):
        assert "only the nearest" in declared_preprocessing(None, processor)[1]
    assert declared_preprocessing(None, v2.Compose([v2.Resize(224), *to_float]))[0] is None
