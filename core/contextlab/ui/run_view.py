"""The runs named in the URL, read from the store and kept up to date while they go on."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from contextlab.records.run import Run
from contextlab.records.specs import Method, RunSpec
from contextlab.records.steps import Candidate
from contextlab.store.runs import RunStore
from contextlab.ui.board import board
from contextlab.ui.figures import names
from contextlab.ui.shell import explained, notice, small
from contextlab.worker.background import Worker

_POLL_SECONDS = 0.5
_KNOWN = "runs.known"
_HIDE_FLAGGED = "runs.hide_flagged"
_NOTES_SHOWN = 3
_ENDINGS = {"done": "Finished", "stopped": "Stopped", "interrupted": "Interrupted"}


def _read(store: RunStore, ids: Sequence[str]) -> list[Run]:
    known = st.session_state.get(_KNOWN, {})
    runs = [store.get(run_id, known.get(run_id)) for run_id in ids]
    st.session_state[_KNOWN] = {run.id: run for run in runs}
    return runs


def attach(store: RunStore, kind: str) -> list[Run]:
    """The page's runs: those in the URL, else those it last showed, else any that is going on."""
    last = f"{kind}.runs"
    if not (ids := st.query_params.get_all("run") or st.session_state.get(last)):
        going = [one for one in store.headers() if one.active and one.spec.task.kind == kind]
        ids = [one.id for one in going[-1:]] if ids is None else []
    runs = []
    with explained():
        runs = [run for run in _read(store, ids) if run.spec.task.kind == kind]
    show(kind, [run.id for run in runs])
    return runs


def show(kind: str, ids: list[str]) -> None:
    if ids:
        st.session_state[f"{kind}.runs"] = ids
    else:
        st.session_state.pop(f"{kind}.runs", None)
    if st.query_params.get_all("run") != ids:
        st.query_params["run"] = ids


def start(worker: Worker, spec: RunSpec, methods: Sequence[Method]) -> None:
    """Queue one run per method, and show them."""
    search = spec.search
    if len(methods) > 1:  # A race is fair only from the same start.
        search = replace(search, start_from=search.start_from or "examples")
    specs = [replace(spec, search=replace(search, method=method)) for method in methods]
    show(spec.task.kind, [worker.submit(one) for one in specs])
    st.rerun()


def _state(run: Run) -> str:
    if run.status == "queued":
        return "Waiting for its turn"
    if run.status in ("loading", "failed"):
        return run.message if run.active else "Failed"
    tried = run.history[-1].scored if run.history else 0
    if not run.active:
        work = f"{run.steps} steps, {run.seconds:.1f} s, {tried:,} texts tried"
        return f"{_ENDINGS[run.status]} after {work}"
    left = f" · about {run.seconds_left:.0f} s left" if run.steps and run.seconds_left else ""
    return f"Step {run.steps} · {tried:,} texts tried{left}"


def _status(store: RunStore, runs: Sequence[Run]) -> None:
    going = [run for run in runs if run.active]
    lines, button = st.columns([7, 1], vertical_alignment="center")
    with lines.container(key="status", gap="xxsmall"):
        for run, name in zip(runs, names(runs), strict=True):
            calls, cached, tokens = vars(run.usage).values()
            chat = f" · {calls} chat calls ({tokens:,} tokens), {cached} cached" * bool(
                calls + cached
            )
            small(f"{run.spec.task.title} · {name} · {_state(run)}{chat}")
        st.progress(going[0].loaded or going[0].share_done if going else runs[-1].share_done)
    if button.button("Stop", icon=":material/stop:", disabled=not going, width="stretch"):
        for run in reversed(going):
            store.stop(run.id)


def _notes(runs: Sequence[Run]) -> None:
    for run in runs:
        if run.status == "failed":
            notice(run.message, "error")
        if run.status == "interrupted":
            notice("The process running this search ended. Every step it made is here.", "warning")
        if notes := run.notes:
            more = f"({len(notes) - _NOTES_SHOWN} earlier) " * (len(notes) > _NOTES_SHOWN)
            notice(more + " ".join(notes[-_NOTES_SHOWN:]), "warning")


def _cheats(run: Run) -> list[str]:
    """The words behind the flags on a run's results, best result first."""
    flags = [flag for one in (*run.distinct, *reversed(run.frontier)) for flag in one.flags]
    return list(dict.fromkeys(flag.word for flag in flags if flag.word))


def _ban_and_rerun(worker: Worker, runs: Sequence[Run], shown: Candidate | None) -> None:
    """Repeat the run that found the text on show, without the words that it cheats with."""
    run = next((run for run in reversed(runs) if shown in run.candidates), runs[-1])
    words = [flag.word for flag in (shown.flags if shown else ()) if flag.word] or _cheats(run)[:1]
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Ban and rerun", icon=":material/block:", disabled=not words):
            for going in runs:
                worker.store.stop(going.id)
            again = worker.submit(replace(run.spec, search=run.spec.search.banning(words)))
            show(run.spec.task.kind, [*(one.id for one in runs), again])
            st.rerun()
        st.toggle("Hide flagged", key=_HIDE_FLAGGED)
        small(f"The rerun bans: {', '.join(words)}" if words else "")


def run_view(
    worker: Worker,
    runs: Sequence[Run],
    below: Callable[[Sequence[Run], Candidate], None] = lambda runs, shown: None,
) -> None:
    """`below` draws more about the candidate on show."""
    ids, live = [run.id for run in runs], any(run.active for run in runs)

    @st.fragment(run_every=_POLL_SECONDS if live else None)
    def view() -> None:
        with explained():
            now = _read(worker.store, ids)
            if live and not any(run.active for run in now):
                st.rerun()  # Only a full rerun ends the polling.
            _status(worker.store, now)
            hiding = st.session_state.get(_HIDE_FLAGGED)
            visible = [run.without_flagged() for run in now] if hiding else now
            with st.container(key="board"):
                shown = board(visible) if any(run.candidates for run in visible) else None
            with st.container():
                _notes(now)
                if any(one.flags for run in now for one in run.candidates):
                    _ban_and_rerun(worker, now, shown)
            if shown:
                below(now, shown)

    view()
