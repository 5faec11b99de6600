"""Run a release's model on each device: verified on the fixed batch, and at lower precision where that is allowed."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from reviewdesk.errors import ReviewdeskError
from reviewdesk.scoring import fixed_batch
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.decoders import Decoded, decoding
from reviewdesk.scoring.engine import Scores, one_thread, score_decoded, score_now
from reviewdesk.scoring.hardware import device_kind, why_no_gpu
from reviewdesk.scoring.images import ImageSource
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest
from reviewdesk.scoring.model import load_copies, rounding_error
from reviewdesk.scoring.precision import doubtful, lowered, speedup
from reviewdesk.scoring.preprocessing import Preprocessing

MIN_SCORED = 200  # images scored before the rescored share is trusted

log = logging.getLogger(__name__)


class Scorer:
    def __init__(self, release: Path, manifest: Manifest, preprocessing: Preprocessing) -> None:
        self.manifest, self.preprocessing = manifest, preprocessing
        with one_thread():
            self.exact = load_copies(release / MODEL_FILE, preprocessing, len(manifest.classes))
        for model in self.exact:
            if images := fixed_batch.differences(release, model, manifest):
                made = ", ".join(f"{name} {manifest.versions.get(name, '')}".strip() for name in ("torch", "pillow"))
                raise ReviewdeskError(
                    f"{release / fixed_batch.FOLDER}: this machine does not repeat the release's results on "
                    f"{', '.join(images)}, so nothing was scored. Use the versions that made the release ({made}), "
                    "or make a new one here with `reviewdesk release adopt`."
                )
        lower = [copy for model in self.exact if (copy := lowered(model, manifest, release))]
        self._lower = lower if len(lower) == len(self.exact) else []
        self._scored = self._scored_again = 0
        self.devices = " and ".join(device_kind(model.device) for model in self.exact)
        precision, reason = (self._lower or self.exact)[0].precision, why_no_gpu()
        log.info("Scoring on %s in %s%s.", self.devices, precision, f", since {reason}" if reason else "")

    def score_few(self, images: list[Decoded]) -> Scores:
        """With the least delay, and the decisions of a full batch: padding changes how the logits round."""
        logits, fallbacks = score_now(self.exact[0], images)
        scored = logits[[reason is None for reason in fallbacks]]
        if doubtful(scored, self.manifest.policy, 2 * rounding_error(scored)).any():
            return score_decoded(self.exact, iter(images))
        return logits, fallbacks

    def score(self, paths: Sequence[ImageSource], images: Iterator[Decoded], progress: Progress | None) -> Scores:
        """The logits and fallbacks of `images`, which are decoded from `paths`."""
        if not (lower := self._lower):
            return score_decoded(self.exact, images, progress)
        logits, fallbacks = score_decoded(lower, images, progress)
        near = doubtful(logits, self.manifest.policy, self.manifest.precision_margin)
        rows = [row for row in np.flatnonzero(near).tolist() if fallbacks[row] is None]
        with decoding((paths[row] for row in rows), self.preprocessing, self.manifest.scaled_decoding) as again:
            logits[rows], reasons = score_decoded(self.exact, again)
        for row, reason in zip(rows, reasons, strict=True):
            fallbacks[row] = reason
        self._track_rescoring(len(paths), len(rows))
        return logits, fallbacks

    def _track_rescoring(self, scored: int, again: int) -> None:
        """Fall back to float32 once so many images are rescored that lower precision saves no time."""
        self._scored, self._scored_again = self._scored + scored, self._scored_again + again
        trial = self.manifest.precision_trial
        if trial and self._scored >= MIN_SCORED and speedup(trial, self._scored_again / self._scored) < 1:
            self._lower = []
            log.info(
                "%d of %d images were too near the threshold or a tie for %s. Going on in float32, which is faster.",
                *(self._scored_again, self._scored, self.manifest.precision),
            )
