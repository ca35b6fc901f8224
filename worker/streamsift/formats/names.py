"""How a column header meets a rule set's name for it."""

import re
import unicodedata

_JOINT = re.compile(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])")


def fold(name: str) -> str:
    """The form under which names match: `Date of Loss` is `date_of_loss`, but `_id` is not `id`."""
    return _JOINT.sub("_", unicodedata.normalize("NFC", name).strip().casefold())
