"""The inside of the nono backend, and the overlay that both backends use.

The supervisor imports this as a top-level package at the start of every run. So its imports are relative, and it uses
only small standard modules.
"""
