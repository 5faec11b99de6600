"""`reviewdesk desk ...`"""

from pathlib import Path

import click

from reviewdesk.cli.common import Command, ResultCommand, open_project, project_option, show


@click.group()
def desk() -> None:
    """Serve the review page, and give reviewers their links to it."""


@desk.command(cls=ResultCommand, epilog="Example: reviewdesk desk invite kim")
@click.argument("name")
@click.option("--lead", "is_lead", is_flag=True, help="Also allow the live view and the adjudication queue.")
def invite(name: str, is_lead: bool, root: Path, as_json: bool) -> None:
    """Print a personal link to the review page.

    The link is a secret, and cannot be shown again. Inviting the same name again replaces it. Its address comes from
    the setting desk.url.
    """
    from reviewdesk.desk import links

    reviewer, url = links.invite(open_project(root), name, is_lead)
    show(as_json, {"reviewer": reviewer, "url": url}, url)


@desk.command(cls=ResultCommand, epilog="Example: reviewdesk desk revoke kim")
@click.argument("name")
def revoke(name: str, root: Path, as_json: bool) -> None:
    """End a person's link and sign them out, at once. Their answers stay."""
    from reviewdesk.desk import links

    reviewer = links.revoke(open_project(root), name)
    show(as_json, {"reviewer": reviewer}, f"The link of {reviewer} no longer works.")


@desk.command(cls=Command, epilog="Example: reviewdesk desk serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), default=8700, show_default=True, help="The port to listen on.")
@project_option
def serve(host: str, port: int, root: Path) -> None:
    """Serve the review page until interrupted.

    It offers the cases of the last run, and follows each new run by itself. The next run takes its answers, whether
    or not it is still up.
    """
    from reviewdesk.desk import serving

    ready = (
        f"The desk is listening on {host}, port {port}. `reviewdesk desk invite NAME` prints a link. Ctrl-C stops it."
    )
    serving.serve(open_project(root), host, port, lambda: click.echo(ready, err=True))
