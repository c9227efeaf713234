"""The parts of the Latents page that are about the latent itself."""

import streamlit as st

from contextlab.errors import InputError
from contextlab.records.specs import STARTER_SAE, LatentTask
from contextlab.tasks.index import Example, find_index
from contextlab.ui.cards import Cards
from contextlab.ui.heatmap import heatmap, scale_for
from contextlab.ui.search_form import Form
from contextlab.ui.shell import explained, notice, small, using_a_model

_EXAMPLES_IN_VIEW = 3


def latent_tab(form: Form) -> None:
    hint = "An sae-lens folder, RELEASE:ID, or neurons:LAYER with a model."
    st.text_input("SAE", placeholder="the starter SAE on GPT-2", help=hint, **form.field("sae"))
    st.text_input("Model", placeholder="the one that the SAE names", **form.field("model"))
    objective = form.field("objective", horizontal=True)
    st.radio("Score, over the text's tokens", ["max", "mean"], **objective)
    hint = "Only the method Chat model alone is told this."
    st.text_input("Description", help=hint, **form.field("description"))


def chosen_task(form: Form) -> LatentTask:
    return LatentTask(
        index=form["index"],
        sae=form["sae"].strip() or STARTER_SAE,
        model=form["model"].strip() or None,
        objective=form["objective"],
        description=form["description"],
    )


def fill_from(form: Form, task: LatentTask) -> None:
    sae = "" if task.sae == STARTER_SAE else task.sae
    form.fill(index=task.index, sae=sae, model=task.model or "")
    form.fill(objective=task.objective, description=task.description)


def _examples(examples: list[Example], scale: float) -> str:
    rows = "".join(heatmap(one.tokens, one.activations, scale) for one in examples)
    return f'<div class="cl-examples">{rows}</div>'


def what_it_fires_on(task: LatentTask) -> None:
    index = find_index(task.sae, task.model)
    if index is None:
        notice("This SAE has no index yet. You can search now; `contextlab index` adds examples.")
        return
    if task.index >= len(index.maximum):
        last = len(index.maximum) - 1
        raise InputError(f"There is no latent {task.index}. This SAE has 0 to {last}.")
    if not (examples := index.examples(task.index)):
        notice("This latent never fires on the corpus. A search may still wake it.")
        return
    highest, density = float(index.maximum[task.index]), index.density[task.index]
    small(
        f"Latent {task.index} fires on {density:.2%} of tokens in the model-sampled corpus, "
        f"and at most {highest:.2f}. Its top examples:"
    )
    shown, rest = examples[:_EXAMPLES_IN_VIEW], examples[_EXAMPLES_IN_VIEW:]
    scale = scale_for(highest)
    more = f"<details><summary>{len(rest)} more</summary>{_examples(rest, scale)}</details>"
    st.html(_examples(shown, scale) + more * bool(rest))


@st.fragment
def try_text(form: Form, task: LatentTask) -> None:
    hint = "Type anything and press Enter, even during a run"
    if text := st.text_input("Try your own text", placeholder=hint, **form.field("typed")):
        with explained():
            with using_a_model():
                from contextlab.tasks.running import prepare

                prepared = prepare(task)
                scored = prepared.score([text])
            highest = prepared.corpus_max
            st.container(key="typed").html(Cards(scale_for(highest, scored), highest)(scored[0]))
