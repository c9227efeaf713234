"""Parts that the pages share. The only code that imports Streamlit."""
