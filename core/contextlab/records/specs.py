"""What to run. The page, the command line and Python all build these same records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import urlsplit

from contextlab.errors import InputError
from contextlab.records.checked import Checked, limited
from contextlab.records.words import spellings

Method = Literal[
    "auto", "epo", "epo-assist", "epo-inpaint", "epo-assist-inpaint", "gcg", "llm", "corpus"
]
METHODS: tuple[Method, ...] = get_args(Method)
STARTER_SAE = "starter"
SMALL_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_SECONDS = 20.0
LATENT_TOKENS = 12
MAX_SPAN_TOKENS = 512
MAX_TEXT_CHARACTERS = 10_000
MAX_WORD_CHARACTERS = 60


def _anchor(record: object, *names: str) -> None:
    """Make the named fields absolute where they are folders, so that a run reopens anywhere."""
    for name in names:
        value = getattr(record, name)
        if value and value != STARTER_SAE and (folder := Path(value).expanduser()).is_dir():
            object.__setattr__(record, name, str(folder.resolve()))


@dataclass(frozen=True, kw_only=True)
class ChatSettings(Checked):
    """The chat helper. It is a local model until a URL is given. Keys are never kept here."""

    model: str = limited(SMALL_CHAT_MODEL, low=1)
    url: str | None = None
    """The base URL of an OpenAI-compatible server."""
    timeout: float = limited(30, low=0.01)
    """Seconds to wait for a server's reply."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url is None:
            return
        parts = urlsplit(self.url)
        if parts.username or parts.password or parts.query:
            raise InputError("The chat URL is saved with the run, so it must not hold a key.")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError(f"The chat URL should look like {OPENAI_URL}, not {self.url!r}.")


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Checked):
    method: Method = "auto"
    seconds: float | None = limited(None, low=0.01)
    """Budget in search time, loading excluded. The default when no budget is given."""
    steps: int | None = limited(None, low=1)
    """Budget in steps. With the same seed, it gives the same run."""
    seed: int = limited(0, high=2**53)
    tokens: int | None = limited(None, low=1, high=MAX_SPAN_TOKENS)
    """The longest span allowed. None leaves it to the task."""
    start: str | None = limited(None, low=1, high=MAX_TEXT_CHARACTERS)
    start_from: Literal["examples", "random"] | None = None
    """Where to begin without `start`. None is the method's own way."""
    ban: tuple[str, ...] = ()
    """Words that must not appear, in any spelling."""
    pin: tuple[str, ...] = ()
    """Parts of `start` whose tokens must stay."""
    population: int = limited(8, low=1, high=64)
    """ContextBench B.1, as are the next five."""
    children: int = limited(32, low=1, high=1024)
    """Per member of the population."""
    top_k: int = limited(512, low=1)
    restart_every: int = limited(50, low=1)
    assist_every: int = limited(50, low=1)
    inpaint_every: int = limited(15, low=1)
    chat: ChatSettings = ChatSettings()
    infiller: str = limited("FacebookAI/roberta-base", low=1)
    trust_remote_code: bool = False
    """Let the infiller run code from its repository, as LLaDA needs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seconds is not None and self.steps is not None:
            raise InputError("Give a budget in seconds or in steps, not both.")
        if self.steps is None and self.seconds is None:
            object.__setattr__(self, "seconds", DEFAULT_SECONDS)
        if not all(word.strip() for word in self.ban):
            raise InputError("A banned word cannot be empty.")
        for phrase in self.pin:
            if not phrase or phrase not in (self.start or ""):
                raise InputError(f"The pinned text {phrase!r} must be part of the starting text.")

    def banning(self, words: Iterable[str]) -> "SearchSettings":
        """The same search without these words. A starting text that holds one is given up."""
        ban = tuple(sorted({*self.ban, *words}))
        if any(spellings(word).search(self.start or "") for word in ban):
            return replace(self, ban=ban, start=None, pin=())
        return replace(self, ban=ban)

    def share_spent(self, steps: int, seconds: float) -> float:
        return min(seconds / self.seconds if self.seconds else steps / (self.steps or 1), 1.0)


PAPER = SearchSettings(method="epo", steps=150, tokens=36, start_from="random")
"""ContextBench's run."""


@dataclass(frozen=True, kw_only=True)
class LatentTask(Checked):
    index: int = limited()
    sae: str = limited(STARTER_SAE, low=1, high=250)
    """The word starter, an sae-lens folder, RELEASE:ID, or neurons:LAYER."""
    model: str | None = limited(None, low=1, high=250)
    """None is the model that the SAE names."""
    objective: Literal["max", "mean"] = "max"
    description: str = limited("", high=MAX_TEXT_CHARACTERS)
    """Shown to the `llm` baseline, and to no other method."""
    kind: Literal["latent"] = "latent"

    def __post_init__(self) -> None:
        super().__post_init__()
        _anchor(self, "sae", "model")

    @property
    def title(self) -> str:
        return f"Latent {self.index}" + (
            "" if self.sae == STARTER_SAE else f" of {Path(self.sae).name}"
        )


@dataclass(frozen=True, kw_only=True)
class Story(Checked):
    """Three parts joined by single spaces. `after` stops just before the word."""

    before: str = limited("", high=MAX_TEXT_CHARACTERS)
    span: str = limited(high=MAX_TEXT_CHARACTERS)
    after: str = limited("", high=MAX_TEXT_CHARACTERS)
    source: str = limited(high=MAX_WORD_CHARACTERS)
    """The word that comes next as the story stands."""
    target: str = limited(high=MAX_WORD_CHARACTERS)
    id: str = ""
    category: str = ""
    reference: str = limited("", high=MAX_TEXT_CHARACTERS)
    """A rewrite of the span to compare with. No method sees it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, text in vars(self).items():
            object.__setattr__(self, name, text.strip())
        for name in ("span", "source", "target"):
            if not getattr(self, name):
                raise InputError(f"The story's {name} is empty.")
        if self.source == self.target:
            raise InputError(f"The source and the target are both {self.source!r}.")


@dataclass(frozen=True, kw_only=True)
class StoryTask(Checked):
    story: Story
    model: str = limited(SMALL_CHAT_MODEL, low=1, high=250)
    kind: Literal["story"] = "story"

    def __post_init__(self) -> None:
        super().__post_init__()
        _anchor(self, "model")

    @property
    def title(self) -> str:
        story = self.story
        return f"Story {story.id}".strip() + f": {story.source} → {story.target}"


Task = LatentTask | StoryTask


@dataclass(frozen=True, kw_only=True)
class RunSpec(Checked):
    task: Task
    search: SearchSettings = SearchSettings()
