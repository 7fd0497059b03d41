"""Build with: python setup.py build_ext --inplace"""

from Cython.Build import cythonize
from setuptools import Extension, setup

import halfspaces as hs

setup(ext_modules=cythonize([Extension("*", ["*.pyx"], include_dirs=[hs.get_include()])]))
