"""Commands about SAE latents."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from contextlab import paths
from contextlab.api import take
from contextlab.cli.options import as_json, given, search_options, search_settings, together
from contextlab.cli.output import print_json, progress_bar, quoted, run_and_print
from contextlab.errors import InputError
from contextlab.records.specs import LatentTask, RunSpec
from contextlab.records.training import SaeTraining

_sae_options = together(
    click.option("--sae", help="A folder, RELEASE:ID or neurons:LAYER. Default: the starter."),
    click.option("--model", help="Default: the model that the SAE names."),
)
_latent_options = together(
    click.option("--index", type=int, required=True, help="The latent's number."),
    _sae_options,
    click.option("--objective", type=click.Choice(["max", "mean"]), help="Over the text's tokens."),
)
_training_options = together(
    *(
        click.option(
            f"--{field.name}", default=getattr(SaeTraining(), field.name), show_default=True
        )
        for field in fields(SaeTraining)
    )
)


@click.command()
@_latent_options
@click.option("--description", help="What the latent responds to. Only `llm` is told it.")
@search_options
def latent(as_json: bool, **options: Any) -> None:
    """Search for fluent text that fires a latent."""
    task = LatentTask(**given(take(LatentTask, options)))
    run_and_print(RunSpec(task=task, search=search_settings(options)), as_json)


@click.command()
@_latent_options
@click.option("--text", required=True)
@as_json
def score(text: str, as_json: bool, **options: Any) -> None:
    """Score one text on a latent."""
    task = LatentTask(**given(options))
    with progress_bar() as report:
        from contextlab.tasks.running import prepare

        prepared = prepare(task, report)
        (scored,) = prepared.score([text])
    if as_json:
        print_json(scored.summary(prepared.corpus_max))
        return
    for token, activation in zip(scored.tokens, scored.activations, strict=True):
        click.echo(f"{activation:8.2f}  {quoted(token)}")
    click.echo(f"Score {scored.score:.2f}, cross-entropy {scored.cross_entropy:.2f}.")


@click.command()
@_sae_options
@click.option("--passages", type=click.IntRange(1), help="Use only so many of the corpus.")
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: the cache."
)
def index(sae: str | None, model: str | None, passages: int | None, output: Path | None) -> None:
    """Find each latent's maximum and top examples on the corpus."""
    from contextlab.tasks.corpus import read_corpus
    from contextlab.tasks.index import index_path
    from contextlab.tasks.indexing import build_index
    from contextlab.tasks.latent import load_pair

    task = LatentTask(index=0, **given({"sae": sae, "model": model}))
    if not output and index_path(task.sae, task.model).is_relative_to(paths.DATA):
        raise InputError("The starter SAE comes with its index. Name another with --sae.")
    with progress_bar() as report:
        built = build_index(
            *load_pair(task.sae, task.model, report), read_corpus()[:passages], report
        )
    built.save(output or index_path(task.sae, task.model))
    click.echo(f"Indexed {len(built.maximum):,} latents on {len(built.passages):,} passages.")


@click.command("train-sae")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@_training_options
def train_sae(folder: Path, **options: Any) -> None:
    """Train an SAE on a model's own samples, and save it in sae-lens format."""
    settings = SaeTraining(**options)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Give a new folder.")
    from contextlab.tasks import sae_training
    from contextlab.tasks.prepared import language_model

    with progress_bar() as report:
        quality = sae_training.train_sae(
            language_model(settings.model, report), settings, folder, report
        )
    print_json(asdict(quality))


@click.command("sample-corpus")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--model", default=SaeTraining().model, show_default=True)
@click.option("--tokens", type=click.IntRange(1), default=262_144, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def sample_corpus(file: Path, model: str, tokens: int, seed: int) -> None:
    """Sample varied passages from a model, as JSON Lines."""
    if file.exists() or not file.parent.is_dir():
        raise InputError(f"{file} must be a new file in a folder that exists.")
    from contextlab.tasks import corpus
    from contextlab.tasks.prepared import language_model

    with progress_bar() as report:
        passages = corpus.sample_corpus(language_model(model, report), tokens, seed, report)
    corpus.write_corpus(passages, file)


COMMANDS = (latent, score, index, train_sae, sample_corpus)
