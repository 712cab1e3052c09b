"""Maps `conf/` and the built-in scenes into the package, so that they ship in the wheel."""

from setuptools import find_packages, setup

DATA = {"splat_thermal.conf": "conf", "splat_thermal.assets.scenes": "assets/scenes"}

setup(
    packages=[*find_packages(include=["splat_thermal*"]), *DATA],
    package_dir=DATA,
    package_data={"": ["*.yaml", "*/*.yaml", "*.html", "py.typed"]},
    include_package_data=False,
)
