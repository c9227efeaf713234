"""The `contextlab` command."""

import sys

import click

from contextlab.cli import investigation, labels, latents, organisms, runs, stories
from contextlab.cli.serve import serve
from contextlab.errors import InputError, describe_os_error


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--port", type=click.IntRange(1, 65535), help="Default: 8501, or the next free one.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser tab.")
@click.version_option(package_name="contextlab")
@click.pass_context
def cli(context: click.Context, port: int | None, no_browser: bool) -> None:
    """Find fluent text that makes a language model do something.

    With no command, open the app on 127.0.0.1.
    """
    if context.invoked_subcommand is None:
        serve(port, browser=not no_browser)


for command in (
    *latents.COMMANDS,
    *stories.COMMANDS,
    *organisms.COMMANDS,
    *labels.COMMANDS,
    *runs.COMMANDS,
    *investigation.COMMANDS,
):
    cli.add_command(command)


def main() -> None:
    try:
        cli(prog_name="contextlab")
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except OSError as error:
        click.echo(f"Error: {describe_os_error(error)}", err=True)
        sys.exit(2)
