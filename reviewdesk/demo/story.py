"""The faults injected in the demo's last days. The alerts see only the resulting data."""

from dataclasses import replace

from reviewdesk.demo.captures import DEVICES, Device

PHONE_A, PHONE_B, SCANNER, WORN_KIOSK = DEVICES
# The labelled set has worn kiosks, since it needs hard cases. Those in service are sound.
KIOSK = replace(WORN_KIOSK, softness=(0.4, 0.95), exposure=(0.55, 0.8), noise=5)
DARKENED = replace(PHONE_B, exposure=(0.12, 0.25), noise=6)
SOURCES = (PHONE_A, PHONE_B, SCANNER, KIOSK, DARKENED)

UPDATED_AGO, ROLLOUT_PER_DAY, MAX_ROLLOUT = 9, 0.25, 0.75
INSTALLED_AGO, MORE_KIOSKS = 4, 4

SUMMARY = (
    f"{UPDATED_AGO} days ago an update began to darken the photos of {DARKENED.name}, which makes work for "
    f"the desk. {INSTALLED_AGO} days ago the number of kiosks grew {MORE_KIOSKS}-fold."
)


def weights(days_ago: int, weekend: bool) -> dict[Device, float]:
    """Each source's relative weight in a day's traffic."""
    sent = {source: source.weekend_share if weekend else source.share for source in SOURCES}
    updated = min(max(UPDATED_AGO - days_ago + 1, 0) * ROLLOUT_PER_DAY, MAX_ROLLOUT)
    sent[DARKENED] *= updated
    sent[PHONE_B] *= 1 - updated
    sent[KIOSK] *= MORE_KIOSKS if days_ago <= INSTALLED_AGO else 1
    return sent
