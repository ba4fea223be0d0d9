"""Finds the packages, so that a new model or config folder ships with no edit here."""

from setuptools import find_namespace_packages, setup

packages = []
for folder, name in [
    ("tabtree", "tabtree"),
    ("configs", "tabtree.configs"),
    ("experiments", "tabtree.experiments"),
]:
    inner = find_namespace_packages(folder, exclude=["*__pycache__*"])
    packages += [name, *(f"{name}.{package}" for package in inner)]

setup(packages=packages)
