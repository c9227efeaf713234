"""What ContextLab is, and where to begin."""

import streamlit as st

from contextlab.ui import shell

shell.enter()
st.title("ContextLab")
st.write(
    "Find fluent text that makes a language model do something. "
    "Watch the search trade fluency against effect, and keep every result."
)
_PLACES = {
    "latents": "Pick an SAE latent, see what it fires on, and find text that fires it harder.",
    "stories": "Rewrite a story to change its next word, and catch the rewrites that cheat.",
    "labelling": "Label outputs blind and by keyboard, then publish the table.",
    "runs": "Reopen or compare any run, including those begun from the shell.",
}
for column, (name, text) in zip(
    st.columns(len(_PLACES), border=True), _PLACES.items(), strict=True
):
    column.page_link(shell.page(name))
    column.write(text)
