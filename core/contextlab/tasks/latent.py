"""The latent task: a text, straight after BOS, that fires one SAE latent."""

from contextlab.errors import InputError
from contextlab.models.language import LanguageModel
from contextlab.models.sae import Sae, load_folder, load_release, neurons
from contextlab.models.shelf import shelved
from contextlab.progress import Report, silent
from contextlab.records.specs import LATENT_TOKENS, LatentTask
from contextlab.scoring.objectives import Activation
from contextlab.scoring.template import Frame, Template
from contextlab.tasks.index import Index, find_index, sae_folder, sae_key
from contextlab.tasks.prepared import Prepared, language_model

_EXAMPLES_IN_BRIEF = 6


def load_pair(name: str, model: str | None, report: Report = silent) -> tuple[LanguageModel, Sae]:
    """An SAE and the model that it reads."""
    folder = sae_folder(name)
    release, _, sae_id = name.partition(":")
    if folder is None and release == "neurons":
        if model is None or not sae_id.isdecimal():
            raise InputError(
                "Neurons need a layer and a model, as in --sae neurons:6 --model gpt2."
            )
        lm = language_model(model, report)
        return lm, neurons(lm, int(sae_id))

    def load() -> Sae:
        report("Loading the SAE", None)
        return load_folder(folder) if folder else load_release(release, sae_id)

    sae = shelved(("sae", sae_key(name)), load)
    if not (model or sae.model):
        raise InputError(f"The SAE {name!r} does not name its model. Give one.")
    lm = language_model(model or sae.model, report)
    if (width := lm.width_at(sae.site)) != sae.width:
        raise InputError(
            f"The SAE reads {sae.width} dimensions but {lm.name} has {width}. "
            f"It was trained on {sae.model or 'another model'}."
        )
    return lm, sae


def _brief(task: LatentTask, index: Index | None) -> str:
    lines = ["A feature inside a language model responds to certain words in certain contexts."]
    if task.description:
        lines.append(f"It is described as: {task.description}")
    for example in index.examples(task.index)[:_EXAMPLES_IN_BRIEF] if index else ():
        text = " ".join("".join(example.tokens).split())
        lines.append(f'It responds to "{example.tokens[example.peak].strip()}" in: "{text}"')
    if len(lines) == 1:
        return ""
    return "\n".join([*lines, "A new text should make it respond as strongly as possible."])


def prepare(task: LatentTask, report: Report = silent) -> Prepared:
    lm, sae = load_pair(task.sae, task.model, report)
    if task.index >= sae.size:
        raise InputError(f"There is no latent {task.index}. This SAE has 0 to {sae.size - 1}.")
    index = find_index(task.sae, task.model)
    highest = float(index.maximum[task.index]) if index else 0.0
    return Prepared(
        lm=lm,
        frame=Frame(Template(), lm.vocabulary),
        objective=Activation(sae.site, sae.latent(task.index), task.objective),
        tokens=LATENT_TOKENS,
        examples=lambda width: index.windows(task.index, width) if index else [],
        brief=_brief(task, index),
        versions={"sae": f"{task.sae}@{sae.digest}"},
        corpus_max=highest if highest > 0 else None,
    )
