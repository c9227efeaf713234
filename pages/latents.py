"""Pick a latent, run a search, and watch it."""

import random

import streamlit as st

from contextlab.records.specs import LatentTask, RunSpec
from contextlab.tasks.index import find_index
from contextlab.ui import latent_panels, run_view, shell
from contextlab.ui.search_form import Form

FIRST_LATENT = 1658  # stars and galaxies

worker = shell.enter()
form = Form("latents")
runs = run_view.attach(worker.store, "latent")
form.default(index=FIRST_LATENT, opened=None)
if runs and form["opened"] != runs[0].id and isinstance(runs[0].spec.task, LatentTask):
    form.fill(opened=runs[0].id)
    latent_panels.fill_from(form, runs[0].spec.task)


def pick_any() -> None:
    with shell.explained():
        task = latent_panels.chosen_task(form)
        if index := find_index(task.sae, task.model):
            form.fill(index=int(random.choice(index.maximum.nonzero()[0])))


st.subheader("Fire a latent", anchor=False)
columns = st.columns([1.4, 1.1, 3, 1.2, 1.3, 1.2], vertical_alignment="bottom")
columns[0].number_input("Latent", min_value=0, **form.field("index"))
columns[1].button("Any", icon=":material/casino:", on_click=pick_any, width="stretch")
pressed = form.controls(columns[2:], "Latent", latent_panels.latent_tab)

task = None
with st.container(), shell.explained():
    task = latent_panels.chosen_task(form)
    latent_panels.what_it_fires_on(task)
    if pressed:
        settings, methods = form.settings()
        run_view.start(worker, RunSpec(task=task, search=settings), methods)
with st.container():
    if runs:
        run_view.run_view(worker, runs)
    else:
        shell.notice("Press Run to search for fluent text that fires this latent harder.")
if task:
    latent_panels.try_text(form, task)
    worker.warm(task)
