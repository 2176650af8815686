"""The parts of Python and its shell that are understood: all that they do shows in values, files or resources."""

WITHOUT_STATE = """
    __future__ array ast base64 binascii bisect blake2 builtins bz2 cmath collections collections_abc colorsys
    configparser contextlib contextvars copy dataclasses datetime difflib elementtree enum errno filecmp
    fileinput fnmatch fractions frozen_importlib frozen_importlib_external functools genericpath getpass glob
    graphlib gzip hashlib heapq hmac html io ipaddress itertools json keyword lzma math ntpath
    numbers operator pathlib pickle posixpath pprint queue re reprlib secrets shlex sitebuiltins sre stat statistics
    string strptime struct subprocess tarfile textwrap thread tomllib traceback types typing typing_extensions
    unicodedata warnings weakref weakrefset zipfile zlib"""
OF_THE_SYSTEM = r"getlogin|uname|cpu_count|times|getloadavg|statvfs|umask|nice|putenv|unsetenv|sched_\w+|kill"

UNDERSTOOD = dict.fromkeys(WITHOUT_STATE.split(), "") | {
    "IPython": r"register\w*|for_type\w*|set_\w+|run_cell|push|ev|ex",
    "ipykernel": "",
    "abc": "register",
    "asyncio": r"create_task|ensure_future|call_\w+|set_\w+",
    "calendar": "(set)?firstweekday",
    "codecs": r"register\w*",
    "copyreg": "pickle",
    "csv": r"field_size_limit|\w+_dialects?",
    "gc": r"disable|enable|freeze|[gs]et_\w+",
    "inspect": r"(get|find)source\w*|get(abs)?file|getcomments|getmodule|getlineno|\w*frame\w*|stack|trace",
    "nt": OF_THE_SYSTEM,
    "os": OF_THE_SYSTEM,
    "posix": OF_THE_SYSTEM,
    "shutil": r"disk_usage|which|get_terminal_size|register_\w+",
    "sys": r"[gs]et_?(recursion|int_max|switch|trace|profile)\w*|_getframe|argv|executable|meta_path|\w+hook",
    "threading": "Thread|Timer|local|enumerate|active_count|stack_size",
    "time": r"(time|perf_counter|monotonic|process_time|thread_time|clock_gettime)(_ns)?",
    "urllib": "install_opener",
    "uuid": "uuid1|getnode",
    "xml": "register_namespace",
    "zoneinfo": "reset_tzpath",
}
"""By package, without a leading underscore: a pattern for the names in it that are not understood all the same."""
