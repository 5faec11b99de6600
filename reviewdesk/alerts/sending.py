"""Send one message to one Apprise URL. URLs hold secrets, so neither they nor Apprise's logs are ever shown."""

import hashlib
import logging
import re
from dataclasses import dataclass, field

from reviewdesk.settings import Settings
from reviewdesk.wording import printable

TIMEOUT = 30  # seconds
HINTS = {
    "timed out|timeout": "it did not answer in time",
    "authenticat|535": "it refused the login",
    "connection": "the connection failed",
}


@dataclass(frozen=True)
class Destination:
    position: int  # in `alerts.notify`, from 1
    url: str = field(repr=False)

    @property
    def name(self) -> str:
        scheme = re.match(r"[a-z0-9]{2,14}(?=://)", self.url)
        return f"alerts.notify entry {self.position}{f' ({scheme[0]})' if scheme else ''}"

    @property
    def key(self) -> str:
        """Identifies the URL even if the list is reordered, and is too short to confirm a guessed password."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:5]

    def send(self, title: str, body: str, tone: str = "info") -> str | None:
        """Returns None on success, or else the reason for the failure. `tone` is Apprise's notification type."""
        import apprise

        log = logging.getLogger(apprise.LOGGER_NAME)
        log.propagate = False
        asset = apprise.AppriseAsset(app_id="reviewdesk", image_url_mask="", image_url_logo="", image_path_mask=False)
        client = apprise.Apprise(asset=asset)
        if not client.add(self.url):
            return "it is not a URL that Apprise can use"
        if "overflow=" not in self.url:  # by default a message over the service's limit is sent whole, and rejected
            for service in client:
                service.overflow_mode = apprise.OverflowMode.SPLIT
        # Chat services would read a device named @everyone as a mention.
        body = re.sub(r"(?<![\w.])@(?=\w)", "@\u200b", printable(body))
        result = client.notify(body, title, tone, body_format=apprise.NotifyFormat.TEXT, timeout=TIMEOUT)
        if result:
            return None
        logged = " ".join([str(result.status), *(entry.message for entry in result.logs())]).lower()
        if status := re.search(r"error=([1-5]\d\d)\b", logged):
            return f"it answered with status {status[1]}"
        return next((hint for words, hint in HINTS.items() if re.search(words, logged)), "the service did not take it")


def destinations(settings: Settings) -> list[Destination]:
    positions: dict[str, int] = {}
    for position, url in enumerate(settings.alerts.notify, 1):
        positions.setdefault(url.get_secret_value().strip(), position)
    return [Destination(position, url) for url, position in positions.items() if url]
