"""`respond` functions and pages for `MockServer` that act as providers' docs and their users' reports describe."""

from tests.mock_server import Answer, Failure, prompt_of


def cap_of(body):
    return body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")


def prompt_tokens(body):
    return len(prompt_of(body)) // 3  # more than graphwright estimates


def within(cap, text):
    return Answer(text) if not cap or len(text) <= 4 * cap else Answer(text[: 4 * cap], finish_reason="length")


def openai(text, minute_tokens=10_000):
    """The larger of the prompt and the cap counts against the tokens a minute."""

    def respond(body):
        requested = max(prompt_tokens(body), cap_of(body) or 0)
        if requested > minute_tokens:
            message = f"Request too large for m on tokens per min (TPM): Limit {minute_tokens}, Requested {requested}."
            return Failure(429, message, "rate_limit_exceeded")
        return within(cap_of(body), text)

    return respond


def azure(text, minute_tokens=8000):
    """The prompt and the cap count together, and the refusal states no figure."""

    def respond(body):
        if prompt_tokens(body) + (cap_of(body) or 0) > minute_tokens:
            message = "Requests have exceeded token rate limit of your current OpenAI S0 pricing tier."
            return Failure(429, message, "429", {"Retry-After": 86400})
        return within(cap_of(body), text)

    return respond


def openrouter(text, affordable=3919):
    """The credit must cover the cap, or the model's longest reply where there is none."""

    def respond(body):
        cap = cap_of(body) or 65536
        if cap > affordable:
            message = f"This request requires more credits, or fewer max_tokens. You requested up to {cap} tokens, "
            return Failure(402, body={"error": {"code": 402, "message": f"{message}but can only afford {affordable}."}})
        return within(cap, text)

    return respond


def groq(text, minute_tokens=6000, largest=8192, minute_output=None):
    """The prompt and the cap count together. With no cap, a reply ends at 2,048 tokens."""

    def respond(body):
        cap = cap_of(body) or 2048
        if cap > largest:
            field = "`max_tokens`" if "max_tokens" in body else "`max_completion_tokens`"
            cause = f"the maximum value for {field} is less than the `context_window` for this model"
            return Failure(400, f"{field} must be less than or equal to `{largest}`, {cause}")
        too_large = "Request too large for model `m` in organization `org_01234` on"
        if (requested := prompt_tokens(body) + cap) > minute_tokens:
            message = f"{too_large} tokens per minute (TPM): Limit {minute_tokens}, Requested {requested}, please"
            return Failure(413, f"{message} reduce your message size and try again.", "rate_limit_exceeded")
        if minute_output and cap > minute_output:
            message = f"{too_large} output tokens per minute (OTPM): Limit {minute_output}, Requested 1263."
            return Failure(429, f"{message} Reduce max_tokens and try again.", "rate_limit_exceeded")
        return within(cap, text)

    return respond


def deepseek(answers):
    """In a request with tools, every assistant message must carry its `reasoning_content`."""
    answers = iter(answers)

    def respond(body):
        if any(sent["role"] == "assistant" and "reasoning_content" not in sent for sent in body["messages"]):
            return Failure(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return next(answers)

    return respond


def thinker(text, can_stop=True, thinking_tokens=3000):
    """Ollama or vLLM with a model that thinks unless told not to. Its thinking counts toward the cap."""

    def respond(body):
        told = body.get("reasoning_effort") == "none" or body.get("chat_template_kwargs") == {"enable_thinking": False}
        if told and can_stop:
            return text
        if cap_of(body) <= thinking_tokens:
            return Answer(finish_reason="length", extra={"reasoning": "Let me see"})
        return Answer(text, extra={"reasoning": "Let me see. Done."})

    return respond


def ollama_pages(name, size, capabilities=("tools",), owner="library"):
    return {
        "/v1/models": {"data": [{"id": name, "owned_by": owner}, {"id": "other:latest", "owned_by": "library"}]},
        "/api/show": {"details": {"parameter_size": size}, "capabilities": ["completion", *capabilities]},
    }


def vllm_pages(name):
    return {"/v1/models": {"data": [{"id": name, "owned_by": "vllm", "max_model_len": 32768}]}}


def lm_studio_pages(name, size):
    loaded = [{"id": name, "config": {"context_length": 4096}}]
    return {
        "/v1/models": {"data": [{"id": name, "owned_by": "organization_owner"}]},
        "/api/v1/models": {"models": [{"key": "maker/model", "params_string": size, "loaded_instances": loaded}]},
    }
