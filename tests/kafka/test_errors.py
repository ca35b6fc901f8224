import pytest

from streamsift.kafka.errors import DeniedError, FencedError, MovedError, PassingError, RetryError, UnfitError, check
from streamsift.model import RunError


@pytest.mark.parametrize(
    ("codes", "kind"),
    [
        pytest.param([14, 51, 88], RetryError, id="loading, still committing, unstable offsets"),
        pytest.param([6, 15, 16], MovedError, id="another leader or coordinator"),
        pytest.param([47, 90], FencedError, id="fenced"),
        pytest.param([10, 87], UnfitError, id="too large, keyless"),
        pytest.param([45, 48, 49, 59], PassingError, id="an idle producer or its id has expired"),
        pytest.param([-1, 999], PassingError, id="unknown"),
        pytest.param([29, 30, 53], DeniedError, id="not authorised"),
        pytest.param([17, 32, 35], RunError, id="permanent"),
    ],
)
def test_each_code_gets_the_response_that_it_needs(codes, kind):
    for code in codes:
        with pytest.raises(kind, match="topic 't'") as raised:
            check(code, "Write", "topic 't'")
        assert raised.type is kind
