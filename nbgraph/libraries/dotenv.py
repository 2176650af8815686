"""python-dotenv sets environment variables."""

from nbgraph.library import Library, Words

library = Library("dotenv", is_understood=True, words=Words(may_set_state={"load_dotenv", ".load_dotenv"}))
