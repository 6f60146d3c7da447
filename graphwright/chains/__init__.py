"""Prompts, and replies turned into artifacts."""
