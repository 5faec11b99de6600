"""The Jinja environment that all pages use: every value is escaped, and an undefined name is an error."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from reviewdesk import wording


def environment_for(package: str) -> Environment:
    """An environment that loads from the package's `templates` folder, with the filters that format figures."""
    environment = Environment(
        loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {each.__name__: each for each in (wording.percent, wording.number, wording.points)}
    return environment
