"""Which names are the notebook's variables, as opposed to the shell's own."""

import re

LAST_VALUE = "_"
OF_A_MODULE = (
    "name|doc|package|loader|spec|builtins?|cached|file|session|vsc_ipynb_file|warningregistry|nbgraph"
    "|annotate|(conditional_)?annotations|class|module|qualname"
)
OF_THE_SHELL = re.compile(rf"_{{1,3}}|_i{{1,3}}|_i?\d+|_[iod]h|In|Out|_exit_code|__({OF_A_MODULE})__")


def is_tracked(name: object) -> bool:
    return type(name) is str and (name[:1] not in "_IO" or not OF_THE_SHELL.fullmatch(name)) and name.isidentifier()
