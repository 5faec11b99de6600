"""What a path alone says: whether its file is ignored, and its partition values."""

import re
from functools import lru_cache
from urllib.parse import unquote

HIDDEN, TEMPORARY, MARKER, IMAGE = "hidden", "temporary", "marker", "image"

# Each pattern must match a whole name. Hidden and temporary folders hide everything under them.
IGNORED_FOLDERS = re.compile(
    rf"(?P<{HIDDEN}>\..*|__macosx)|(?P<{TEMPORARY}>~.*|_temporary.*|_tmp\..*)|(?P<{MARKER}>_spark_metadata)",
    re.I | re.S,
)
IGNORED_FILES = re.compile(
    rf"""
    (?P<{HIDDEN}> \..* | thumbs\.db | desktop\.ini )
    | (?P<{IMAGE}> .*\.(?:jpe?g|jfif|png|webp|tiff?|hei[cf]|avif|gif|bmp|jp2|jxl|dng|cr[23]|nef|arw) )
    | (?P<{TEMPORARY}> ~.* | _temporary.* | .*~
        | .*\.(?:te?mp|part|partial|filepart|crdownload|download|uploading|inprogress|_copying_|swp) )
    | (?P<{MARKER}> _?success | _(?:done|started|committed)(?:_.*)? | _(?:common_)?metadata | .*_\$folder\$
        | (?:md5|sha\d+)sums | .*\.(?:crc|md5|sha\d+|metadata|done|success|lock)
        | [0-9a-f-]{{36}}-manifest\.csv )  # Athena's. A plain manifest.csv can be a list of images.
    """,
    re.I | re.S | re.X,
)
NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "__NULL__", "NULL")


def ignored_as(name: str) -> str | None:
    """Why the file at this relative path is not read, if it is not."""
    folder, _, file = name.rpartition("/")
    found = _ignored_folder(folder) or IGNORED_FILES.fullmatch(file)
    return found.lastgroup if found else None


@lru_cache
def _ignored_folder(path: str) -> re.Match[str] | None:
    return next(filter(None, map(IGNORED_FOLDERS.fullmatch, path.split("/"))), None)


def partitions(path: str) -> dict[str, str]:
    """The columns in a file's Hive-style folders, such as `device=fax/`. A NULL is the empty string."""
    pairs = re.findall(r"(?<![^/])([^/=]+)=([^/=]*)(?=/)", path)
    return {unquote(name): "" if value in NULL_PARTITIONS else unquote(value) for name, value in pairs}
