"""Send one message to one Apprise URL. A URL is a secret, and so is anything that Apprise says about it."""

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
    place: int  # in `alerts.notify`, from 1
    url: str = field(repr=False)

    @property
    def name(self) -> str:
        scheme = re.match(r"[a-z0-9]{2,14}(?=://)", self.url)
        return f"alerts.notify entry {self.place}{f' ({scheme[0]})' if scheme else ''}"

    @property
    def key(self) -> str:
        """Follows the URL when the list is reordered, and is too short to test a guessed password against."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:5]

    def send(self, title: str, body: str, tone: str = "info") -> str | None:
        """None once it is delivered, or else why it was not. `tone` is one of Apprise's types of notification."""
        import apprise

        log = logging.getLogger(apprise.LOGGER_NAME)
        log.propagate = False
        asset = apprise.AppriseAsset(app_id="reviewdesk", image_url_mask="", image_url_logo="", image_path_mask=False)
        client = apprise.Apprise(asset=asset)
        if not client.add(self.url):
            return "it is not a URL that Apprise can use"
        if "overflow=" not in self.url:  # Apprise would send a long message whole, to be turned down every night
            for service in client:
                service.overflow_mode = apprise.OverflowMode.SPLIT
        # Chat services would read a device named @everyone as a mention.
        body = re.sub(r"(?<![\w.])@(?=\w)", "@\u200b", printable(body))
        result = client.notify(body, title, tone, body_format=apprise.NotifyFormat.TEXT, timeout=TIMEOUT)
        if result:
            return None
        said = " ".join([str(result.status), *(entry.message for entry in result.logs())]).lower()
        if status := re.search(r"error=([1-5]\d\d)\b", said):
            return f"it answered with status {status[1]}"
        return next((hint for words, hint in HINTS.items() if re.search(words, said)), "the service did not take it")


def destinations(settings: Settings) -> list[Destination]:
    places: dict[str, int] = {}
    for place, url in enumerate(settings.alerts.notify, 1):
        places.setdefault(url.get_secret_value().strip(), place)
    return [Destination(place, url) for url, place in places.items() if url]
