"""Personal links, and the sessions that they are exchanged for. Only the SHA-256 of either secret is stored."""

import hashlib
import secrets
import sqlite3
import time
import unicodedata
from dataclasses import dataclass

from reviewdesk.desk.state import open_state, transaction
from reviewdesk.errors import UsageError
from reviewdesk.names import plain_name
from reviewdesk.project import Project
from reviewdesk.settings.schema import TOTAL
from reviewdesk.wording import listed

SECRET_BYTES = 32
SESSION_SECONDS = 30 * 24 * 3600
MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class Person:
    name: str
    is_lead: bool


def invite(project: Project, name: str, is_lead: bool = False) -> tuple[str, str]:
    """The reviewer's name as the tables spell it, and their link. It replaces any earlier link of theirs.

    The secret follows a `#`, which browsers never send, so no proxy's log or chat app's preview request holds it.
    """
    name, secret = _checked(project.settings.reviewer_of(name)), secrets.token_urlsafe(SECRET_BYTES)
    with open_state(project) as db, transaction(db):
        _remove(db, name)
        db.execute("insert into people values (?, ?, ?)", [name, is_lead, _hash(secret)])
    return name, f"{project.settings.desk.url}/join#{secret}"


def revoke(project: Project, name: str) -> str:
    """End a person's link, sessions and leases. Their answers stay."""
    name = _checked(name)
    with open_state(project) as db, transaction(db):
        invited = [row["name"] for row in db.execute("select name from people order by name")]
        if name not in invited and (name := project.settings.reviewer_of(name)) not in invited:
            others = f"Those who have one: {listed(invited, 20)}." if invited else "Nobody has one."
            raise UsageError(f'"{name}" has no link to revoke. {others}')
        _remove(db, name)
    return name


def start_session(db: sqlite3.Connection, secret: str) -> str | None:
    """A new cookie for a link's owner, or None for an unknown link. A link works again, as on a second device."""
    cookie, now = secrets.token_urlsafe(SECRET_BYTES), time.time()
    db.execute("delete from sessions where expires_at < ?", [now])
    started = db.execute(
        "insert into sessions select ?, name, ? from people where link_hash = ?",
        [_hash(cookie), now + SESSION_SECONDS, _hash(secret)],
    )
    return cookie if started.rowcount else None


def session_owner(db: sqlite3.Connection, cookie: str) -> Person | None:
    row = db.execute(
        "select name, is_lead from sessions join people using (name) where cookie_hash = ? and expires_at > ?",
        [_hash(cookie), time.time()],
    ).fetchone()
    return row and Person(row["name"], bool(row["is_lead"]))


def _remove(db: sqlite3.Connection, name: str) -> None:
    db.execute("delete from people where name = ?", [name])
    db.execute("delete from assignments where reviewer = ? and finished_at is null", [name])


def _checked(name: str) -> str:
    name = plain_name(name)
    has_control_character = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
    if not 0 < len(name) <= MAX_NAME_LENGTH or has_control_character or name == TOTAL:
        raise UsageError(
            f'NAME must be 1 to {MAX_NAME_LENGTH} printable characters, and not "{TOTAL}". '
            "Use the name that this reviewer has in the tables."
        )
    return name


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
