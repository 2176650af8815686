"""Which names are the notebook's variables, as opposed to the shell's own."""

import re

OF_THE_SHELL = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|In|Out|_exit_code|__\w+__")


def is_tracked(name: object) -> bool:
    return type(name) is str and (name[:1] not in "_IO" or not OF_THE_SHELL.fullmatch(name)) and name.isidentifier()
