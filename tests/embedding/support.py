from examples.demo import REQUIREMENT
from graphwright.sandbox import choose_sandbox

JOB = {"requirement": REQUIREMENT}
THREAD = {"configurable": {"thread_id": "job-1"}}
PATHS = ["greet.py", "tests/test_greet.py"]


def best_status():
    return "verified" if choose_sandbox() else "unverified"


def greeting_in(folder):
    namespace = {}
    exec((folder / "greet.py").read_text(), namespace)
    return namespace["greet"]("Ada")
