"""Checks decide: static analysis, dependencies, a smoke run and tests."""
