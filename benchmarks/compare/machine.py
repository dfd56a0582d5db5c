"""What a measurement ran on."""

import functools
import importlib.metadata
import os
import platform
import re
from pathlib import Path

import psutil

import analyzers
import fuzzcore
import pipeline
from fuzzcore.files import digest


@functools.cache
def hardware() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release().partition('-')[0]}"
    )


@functools.cache
def product_version() -> str:
    """With a hash of the sources, since tuning changes the code far more often than the version number."""
    folders = [Path(package.__path__[0]) for package in (analyzers, fuzzcore, pipeline)]
    sources = sorted(file for folder in folders for file in folder.rglob("*.*") if "__pycache__" not in file.parts)
    return f"vouchfuzz {importlib.metadata.version('vouchfuzz')} ({digest(*map(Path.read_bytes, sources))})"
