from dataclasses import replace

import pytest

from graphwright.models import open_gateway
from graphwright.settings import Settings
from graphwright.testing import ScriptedModel
from tests.mock_server import LLAMA_CPP, MockServer
from tests.models.helpers import gateway_to, profile_of
from tests.models.providers import lm_studio_pages, ollama_pages, vllm_pages


@pytest.mark.parametrize(
    ("name", "pages", "small"),
    [
        ("llama3.2:latest", ollama_pages("llama3.2:latest", "3.2B"), True),
        ("llama3.2", ollama_pages("llama3.2:latest", "3.2B"), True),
        ("someone/smollm3", ollama_pages("someone/smollm3:latest", "3.1B", owner="someone"), True),
        ("smollm2", ollama_pages("smollm2:latest", "134.52M"), True),
        ("mine:1b", ollama_pages("mine:1b", "32.8B"), False),
        ("big:cloud", ollama_pages("big:cloud", ""), False),
        ("qwen-2b", vllm_pages("qwen-2b"), False),
        ("local", lm_studio_pages("local", "270M"), True),
        ("local", lm_studio_pages("local", "26B-A2B"), False),
        ("gpt4o-eastus-2b", {}, False),
        ("qwen2.5-coder:1.5b", {}, False),
    ],
)
def test_the_size_is_asked_of_the_server_with_no_model_call(name, pages, small):
    with MockServer("ok", pages) as server:
        assert profile_of(gateway_to(server, name)).small is small
    assert server.requests == []


def test_ollama_tells_of_tools_and_lm_studio_of_the_context():
    with MockServer("ok", ollama_pages("mock:latest", "9B", capabilities=())) as server:
        assert not profile_of(gateway_to(server)).tool_calling
    with MockServer("ok", lm_studio_pages("mock", "9B")) as server:
        assert profile_of(gateway_to(server)).context_tokens == 4096


def test_the_setting_wins():
    with MockServer("ok", LLAMA_CPP) as server:
        assert not profile_of(open_gateway(settings=replace(server.settings, small_model=False))).small
    assert profile_of(open_gateway(ScriptedModel(), settings=Settings(small_model=True))).small


def test_a_scripted_model_has_the_size_in_its_name():
    names = ("tiny-1b", "scripted", "big-70b")
    assert [profile_of(open_gateway(ScriptedModel(model_name=name))).small for name in names] == [True, False, False]
