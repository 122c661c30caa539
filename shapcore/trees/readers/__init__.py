"""Reads the models of each library into a `TreeEnsemble`.

To support another library, add a module that defines a `Reader`, and list it in `registry.READERS`.
"""
