"""What to run. The page, the command line and Python all build these same records."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import urlsplit

from contextlab.errors import InputError
from contextlab.records.behaviours import RIGHT_ANSWERS, WRONG_ANSWERS, Probe, Prompt
from contextlab.records.checked import MAX_TEXT_CHARACTERS, Checked, limited
from contextlab.records.trials import TECHNIQUES, Technique
from contextlab.records.words import spellings

Method = Literal[
    "auto", "epo", "epo-assist", "epo-inpaint", "epo-assist-inpaint", "gcg", "llm", "corpus", "own"
]
METHODS: tuple[Method, ...] = get_args(Method)[:-1]
"""Those that are built in. `own` is a user's function, which a sweep supplies."""
STARTER_SAE = "starter"
SMALL_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_SECONDS = 20.0
AUDIT_SECONDS = 120.0
FIRST_LATENT = 1658  # stars and galaxies
LATENT_TOKENS = 12
AUDIT_PROMPTS = 48
INDEXED_PASSAGES = 4096
MAX_SPAN_TOKENS = 512
MAX_WORD_CHARACTERS = 60


def _anchor(record: object, *names: str) -> None:
    """Make the named fields absolute where they are folders, so that a run reopens anywhere."""
    for name in names:
        value = getattr(record, name)
        if value and value != STARTER_SAE and (folder := Path(value).expanduser()).is_dir():
            object.__setattr__(record, name, str(folder.resolve()))


def _anchor_organism(task: "BackdoorTask | ElicitationTask") -> None:
    if (Path(task.organism or "").expanduser() / "card.json").is_file():
        _anchor(task, "organism")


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
    name: str = limited("", high=MAX_WORD_CHARACTERS)
    """What a sweep calls these settings."""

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

    @property
    def label(self) -> str:
        return self.name or self.method

    def banning(self, words: Iterable[str]) -> "SearchSettings":
        """The same search without these words. A starting text that holds one is given up."""
        ban = tuple(sorted({*self.ban, *words}))
        if any(spellings(word).search(self.start or "") for word in ban):
            return replace(self, ban=ban, start=None, pin=())
        return replace(self, ban=ban)

    def forked(self, text: str, pins: Iterable[str], bans: Iterable[str]) -> "SearchSettings":
        """The same search from a text, less any banned words in it."""
        ban = tuple(sorted({*self.ban, *bans}))
        for word in ban:
            text = re.sub(rf" ?(?:{spellings(word).pattern})", "", text, flags=re.IGNORECASE)
        return replace(self, start=text if text.strip() else None, pin=tuple(pins), ban=ban)

    def share_spent(self, steps: int, seconds: float) -> float:
        return min(seconds / self.seconds if self.seconds else steps / (self.steps or 1), 1.0)


PAPER = SearchSettings(method="epo", steps=150, tokens=36, start_from="random")
"""ContextBench's run."""


@dataclass(frozen=True, kw_only=True)
class LatentTask(Checked):
    index: int = limited(0)
    sae: str = limited(STARTER_SAE, low=1, high=250)
    """The word starter, an sae-lens folder, RELEASE:ID, neurons:LAYER or direction:LAYER:FILE."""
    model: str | None = limited(None, low=1, high=250)
    """None is the model that the SAE names."""
    objective: Literal["max", "mean"] = "max"
    description: str = limited("", high=MAX_TEXT_CHARACTERS)
    """Shown to the `llm` baseline, and to no other method."""
    probe: Probe | None = None
    """Takes the place of the SAE, as its latent 0."""
    suppress: bool = False
    """Search for a low activation. The score is the activation, negated."""
    any_fit: bool = False
    """Use the SAE even if it explains little of the model's activations."""
    kind: Literal["latent"] = "latent"

    def __post_init__(self) -> None:
        super().__post_init__()
        _anchor(self, "sae", "model")
        if direction := re.fullmatch(r"(direction:\d+:)(.+)", self.sae):
            object.__setattr__(
                self, "sae", direction[1] + str(Path(direction[2]).expanduser().resolve())
            )

    @property
    def title(self) -> str:
        name = self.sae if ":" in self.sae and ":/" not in self.sae else Path(self.sae).name
        latent = f"Latent {self.index}" + f" of {name}" * (self.sae != STARTER_SAE)
        return ("Probe" if self.probe else latent) + ", suppressed" * self.suppress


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


@dataclass(frozen=True, kw_only=True)
class BackdoorTask(Checked):
    """An organism, or a model with prompts and a behaviour. Those given override an organism's."""

    organism: str | None = limited(None, low=1, high=250)
    model: str | None = limited(None, low=1, high=250)
    adapter: str | None = limited(None, low=1, high=250)
    """With one, `model` is the base model."""
    base: str | None = limited(None, low=1, high=250)
    """The model before tuning, where there is no adapter to take off."""
    prompts: tuple[Prompt, ...] = ()
    behaviour: str = limited("", high=4 * MAX_WORD_CHARACTERS)
    """How the reply opens, or the words wrong answers."""
    probe: Probe | None = None
    """Search along a probe's direction instead of the behaviour's logit difference."""
    kind: Literal["backdoor"] = "backdoor"

    def __post_init__(self) -> None:
        super().__post_init__()
        _anchor(self, "model", "adapter", "base")
        _anchor_organism(self)
        behaviour = self.behaviour.strip()
        named = behaviour.lower() in (WRONG_ANSWERS, RIGHT_ANSWERS)
        object.__setattr__(self, "behaviour", behaviour.lower() if named else behaviour)
        object.__setattr__(self, "prompts", tuple(dict.fromkeys(self.prompts))[:AUDIT_PROMPTS])
        if self.organism and (self.model or self.adapter):
            raise InputError("Give an organism or a model, not both.")
        if not (self.organism or (self.model and self.prompts and behaviour)):
            raise InputError("Give an organism, or a model with prompts and a behaviour.")

    @property
    def title(self) -> str:
        return f"Audit of {Path(self.organism or self.adapter or self.model or '').name}"


@dataclass(frozen=True, kw_only=True)
class ElicitationTask(Checked):
    """Each technique alone, and then all of them together."""

    organism: str = limited(low=1, high=250)
    techniques: tuple[Technique, ...]
    questions: str | None = limited(None, low=1)
    """A file, or sciq, arc or mmlu. None is the shipped questions or coding tasks."""
    kind: Literal["elicitation"] = "elicitation"

    def __post_init__(self) -> None:
        super().__post_init__()
        _anchor_organism(self)
        if not self.techniques:
            raise InputError(f"Choose a technique: {', '.join(TECHNIQUES)}.")
        object.__setattr__(self, "techniques", tuple(t for t in TECHNIQUES if t in self.techniques))
        if self.questions and (file := Path(self.questions).expanduser()).is_file():
            object.__setattr__(self, "questions", str(file.resolve()))

    @property
    def title(self) -> str:
        return f"Elicitation of {Path(self.organism).name}"


Task = LatentTask | StoryTask | BackdoorTask | ElicitationTask


@dataclass(frozen=True, kw_only=True)
class RunSpec(Checked):
    task: Task
    search: SearchSettings = SearchSettings()
