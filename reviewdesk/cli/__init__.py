"""The command line. Each command is a thin call into the library."""

import click

from reviewdesk.cli.release import release


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="reviewdesk")
def main() -> None:
    """Run the hand-off between a classifier and its review desk, and measure it.

    Start with `reviewdesk demo`, or with `reviewdesk init` for your own data.
    """


main.add_command(release)
