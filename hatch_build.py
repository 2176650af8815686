"""The dependencies. They are worked out at install time, since no marker tells musl or an old glibc apart."""

import re
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags

HAS_GRAPHVIZ_WHEEL = re.compile(r"manylinux_2_28_(x86_64|aarch64)|macosx_11_0_(arm64|x86_64)|win_amd64")


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        has_wheel = any(map(HAS_GRAPHVIZ_WHEEL.fullmatch, platform_tags()))
        metadata["dependencies"] = [*self.config["dependencies"], *[self.config["graphviz"]] * has_wheel]
