"""Which entries of format 1 may be a given operation. Their default keys cannot be worked out again."""

import os
import pickle
from ast import literal_eval

from nbgraph.engine.effects.inputs import Subject
from nbgraph.notebook.scope import CellScope
from nbgraph.store.journal import Entry
from nbgraph.values.digests import digest_bytes, digest_of, salted
from nbgraph.values.version import Version

SCALARS = ("NoneType", "bool", "int", "float", "str", "bytes")
PICKLE_ALIKE = {"datetime", "decimal", "uuid"}
SMALL = 1000


def key_of(text: str | None, key: Version, salt: bytes) -> str:
    """`text` is the key, if that is a string, a whole number or a UUID."""
    return salted(digest_of(text or key.digest), salt)


def is_key_known(text: str | None, key: Version) -> bool:
    """Whether `key_of` surely gives what the old release did."""
    return bool(text) or PICKLE_ALIKE.issuperset(key.saved.modules)


def has_other_inputs(entry: Entry, subject: Subject, scope: CellScope, salt: bytes) -> bool:
    """By what the log said of its inputs, if anything."""
    if not entry.inputs:
        return False
    if not {name for name in subject.named if ":" not in name} <= entry.inputs.keys() <= subject.inputs.keys():
        return True
    for name, was in entry.inputs.items():
        version, now = scope.variable(name), subject.inputs[name]
        # A secret may have been renewed, and the folder moved.
        if version is None or now.outline != now.digest:
            continue
        saved = version.saved
        if (saved.type, saved.shape) != (was["type"], was["shape"]):
            return True
        if saved.type in SCALARS and saved.size < SMALL and not saved.modules and version.value == version.value:
            if salted(digest_bytes(pickle.dumps(version.value, 5)), salt) != was["pickle"]:
                return True
    return False


def may_be_this_project(entry: Entry, folder: str) -> bool:
    """With nothing known of its inputs, it would otherwise put every effect on the machine in doubt."""
    return bool(entry.inputs) or entry.folder == folder or not os.path.isdir(literal_eval(entry.folder))
