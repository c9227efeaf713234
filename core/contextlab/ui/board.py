"""The live board: a heatmap beside the frontier.

It is a component of our own because `st.plotly_chart` is rebuilt whenever its data changes, which
flickers and drops the zoom and the selection. The browser side is assets/board.js.
"""

from collections.abc import Sequence
from html import escape
from importlib.resources import files

import streamlit as st
from streamlit.components.v1 import declare_component

from contextlab.records.frontier import best, distinct
from contextlab.records.run import Run
from contextlab.records.steps import Candidate
from contextlab.ui import figures
from contextlab.ui.heatmap import card, legend, scale_for
from contextlab.ui.shell import asset


def _plotly_url() -> str:
    """Serve the plotly.js that comes with the Python package, so that nothing loads remotely."""
    folder = declare_component("plotly", path=str(files("plotly") / "package_data"))
    return f"component/{folder.name}/plotly.min.js"


def _choice(candidate: Candidate) -> str:
    return (
        f'<button data-key="{escape(figures.key(candidate))}"><b>{candidate.score:.2f}</b>'
        f"<span>{escape(candidate.text)}</span></button>"
    )


def board(runs: Sequence[Run]) -> None:
    found = [candidate for run in runs for candidate in run.candidates]
    first, choices = runs[0], distinct(found)
    scale = scale_for(first.corpus_max, found)
    leader = best(found) or max(found, key=lambda one: one.score)
    references = first.setting.references if first.setting else ()
    shown = [leader, *choices, *references, *(one for r in runs for one in figures.on_show(r))]
    data = {
        "plotly": _plotly_url(),
        "cards": {
            figures.key(one): {
                "html": card(one, scale, first.corpus_max),
                "x": one.cross_entropy,
                "y": one.score,
            }
            for one in shown
        },
        "leader": figures.key(leader),
        "title": "Best in band" if choices else "Highest score (nothing is in the band)",
        "legend": legend(scale),
        "choices": "".join(map(_choice, choices)),
        "frontier": figures.frontier_figure(runs),
        "race": figures.race_figure(runs) if len(runs) > 1 else None,
    }
    mount = st.components.v2.component(
        "board", html=asset("board.html"), js=asset("board.js"), isolate_styles=False
    )
    mount(key="board-" + "-".join(run.id for run in runs), data=data)
