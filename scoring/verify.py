"""`python -m reviewdesk.scoring.verify FOLDER`: load a release and reproduce its fixed batch, or print why not."""

import sys

from reviewdesk.errors import ReviewdeskError
from reviewdesk.scoring import fixed_scores
from reviewdesk.scoring.release import load_release


def verify(folder: str) -> None:
    release = load_release(folder)
    if release.has_model:
        _ = release.model  # loading it checks the fixed batch
    elif count := fixed_scores.differences(release.folder, release.policy):
        raise ReviewdeskError(
            f"{release.folder / fixed_scores.FILE}: this reviewdesk does not repeat the release's decisions on "
            f"{count} of its cases. Use the version that made the release, or make a new one."
        )


if __name__ == "__main__":
    try:
        verify(sys.argv[1])
    except ReviewdeskError as error:
        print(error)
        sys.exit(1)
