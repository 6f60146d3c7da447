"""The code that runs in the sandbox, beside the template's own. It imports nothing else of graphwright."""
