"""Every stored run: reopen, compare or delete."""

from datetime import datetime

import streamlit as st

from contextlab.ui import shell

store = shell.enter().store
st.subheader("Runs", anchor=False)
# The list holds still while rows are ticked: a new run must not shift them under the user's hand.
if st.session_state.get("runs.table", {}).get("selection", {}).get("rows"):
    headers = st.session_state["runs.listed"]
else:
    headers = st.session_state["runs.listed"] = store.headers()
if not headers:
    shell.notice("No runs yet. Those from the app, the shell and Python will all appear here.")
    st.stop()

actions = st.container(horizontal=True, vertical_alignment="center")
table = st.dataframe(
    [
        {
            "Started": datetime.fromisoformat(one.created).astimezone().strftime("%Y-%m-%d %H:%M"),
            "Task": one.spec.task.title,
            "Method": one.spec.search.label,
            "Status": one.status,
            "Best score": one.best and one.best.score,
            # The quotes keep it text in a spreadsheet, if the table is downloaded.
            "Best text in band": one.best and f"“{one.best.text}”",
            "Open": shell.link_to(one.spec.task.kind, [one.id]),
        }
        for one in headers
    ],
    column_config={
        "Best score": st.column_config.NumberColumn(format="%.2f"),
        "Best text in band": st.column_config.TextColumn(width="large"),
        "Open": st.column_config.LinkColumn("Link", display_text="run=(.*)"),
    },
    placeholder="",
    key="runs.table",
    on_select="rerun",
)
chosen = [headers[row] for row in table.selection.rows]
one_task = len({one.spec.task for one in chosen}) == 1


def delete() -> None:
    for one in chosen:
        store.delete(one.id)
    st.session_state["runs.table"] = {"selection": {"rows": []}}


with actions:
    if st.button("Compare" if len(chosen) > 1 else "Open", type="primary", disabled=not one_task):
        shell.open_runs(chosen[0].spec.task.kind, [one.id for one in chosen])
    with st.popover("Delete", disabled=not chosen):
        st.write("This cannot be undone.")
        st.button(f"Delete {len(chosen)} for good", on_click=delete)
    st.caption("Tick a run to open it, or several of one task to overlay them.")
