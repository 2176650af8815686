"""seaborn draws through matplotlib, and its themes are that library's settings."""

from nbgraph.library import Library, Words

library = Library(
    "seaborn",
    words=Words(may_set_state={".set", ".set_theme", ".set_style"}, plots={"sns"}),
    is_understood=True,
    needs_main_thread=True,
    needs_shell=True,
)
