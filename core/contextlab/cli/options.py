"""Flags that several commands share. Their defaults come from the settings records."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

import click

from contextlab.records.specs import (
    DEFAULT_SECONDS,
    METHODS,
    PAPER,
    ChatSettings,
    SearchSettings,
)

F = TypeVar("F", bound=Callable[..., Any])
_DEFAULT = SearchSettings()


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user passed."""
    return {name: v for name, v in options.items() if v is not None and v != () and v is not False}


def _setting(flag: str, kind: Any, text: str) -> Any:
    default = getattr(_DEFAULT, flag.replace("-", "_"))
    return click.option(f"--{flag}", type=kind, help=f"{text} Default: {default}.")


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
search_options = together(
    _setting("method", click.Choice(METHODS, case_sensitive=False), "How to search."),
    click.option("--seconds", type=float, help=f"Search time. Default: {DEFAULT_SECONDS:g}."),
    click.option("--steps", type=int, help="A budget in steps, which makes the run repeatable."),
    _setting("seed", int, "For everything random."),
    click.option("--tokens", type=int, help="The longest span allowed."),
    click.option("--start", help="The text to start from."),
    click.option(
        "--start-from", type=click.Choice(["examples", "random"]), help="Without --start."
    ),
    click.option("--ban", multiple=True, metavar="WORD", help="Forbid a word, in any spelling."),
    click.option("--pin", multiple=True, metavar="TEXT", help="Keep this part of --start."),
    _setting("population", int, "EPO's members."),
    _setting("children", int, "Per member, per step."),
    _setting("assist-every", int, "Steps between calls to the chat model."),
    _setting("inpaint-every", int, "Steps between infills."),
    click.option("--paper", is_flag=True, help="ContextBench's run. Other flags override it."),
    click.option("--chat-model", help=f"Default: {_DEFAULT.chat.model}."),
    click.option("--chat-url", help="An OpenAI-compatible server. Texts are sent to it."),
    click.option("--chat-timeout", type=float, help=f"Seconds. Default: {_DEFAULT.chat.timeout}."),
    _setting("infiller", str, "A masked language model."),
    click.option("--trust-remote-code", is_flag=True, help="Let the infiller run its own code."),
    as_json,
)


def search_settings(options: dict[str, Any]) -> SearchSettings:
    """Build the settings from the flags in `search_options`."""
    options = given(options)
    names = {f"chat_{field.name}": field.name for field in fields(ChatSettings)}
    chat = ChatSettings(
        **{name: options.pop(flag) for flag, name in names.items() if flag in options}
    )
    if not options.pop("paper", False):
        return SearchSettings(chat=chat, **options)
    budget: dict[str, Any] = {"steps": None} if "seconds" in options else {}
    return replace(PAPER, chat=chat, **(budget | options))
