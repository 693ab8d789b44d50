import pytest

from packfed import batch


@pytest.fixture(scope="session")
def secret():
    return batch.keygen()[0]


@pytest.fixture(scope="session")
def public(secret):
    return secret.public


@pytest.fixture
def reply(secret, public):
    """Encrypt the inputs that the program wants encrypted, run it, and go through the wire."""

    def compute(program, output="result", /, **inputs):
        for name in inputs.keys() & program.sizes.keys():
            sent = bytes(program.encrypt(secret, name, inputs[name]))
            assert len(sent) == program.sizes[name]
            inputs[name] = program.load(sent)
        sent = bytes(program.run(public, output, **inputs).for_key_holder())
        assert len(sent) == program.sizes[output]
        return program.load(sent)

    return compute


@pytest.fixture
def evaluate(secret, reply):
    def compute(expression, *, exact=False, options=None, **inputs):
        program = batch.compile(expression, **(options or {}))
        return program.decrypt(secret, reply(program, **inputs), exact=exact)

    return compute
