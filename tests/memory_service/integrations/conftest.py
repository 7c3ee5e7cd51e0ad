import langsmith
import pytest


@pytest.fixture(scope="package", autouse=True)
def _no_tracing():
    """A developer's environment may have turned it on."""
    langsmith.configure(enabled=False)


@pytest.fixture(params=["Memory", pytest.param("Client", marks=pytest.mark.slow)])
def front(request, tmp_path):
    if request.param == "Memory":
        return request.getfixturevalue("open_tiny")()
    serve = request.getfixturevalue("serve")
    return serve(str(tmp_path / "store"), "--read-mode", "prefill").client
