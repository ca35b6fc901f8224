from typing import ClassVar

from pydantic import Field as Option

from streamsift.batch import Batch
from streamsift.fields import Field, is_blank
from streamsift.model import Value
from streamsift.steps.base import Build, Run, Step
from streamsift.steps.options import Names


class Require(Step):
    """Fails each field that is absent, null, empty or only spaces, as `missing`. Zero and false are not blank.

    ```yaml
    - require: [claim_id, postal_code]
    - require: {fields: [phone], severity: warning}
    ```
    """

    shorthand: ClassVar[str] = "fields"

    fields: Names = Option(min_length=1)
    """The fields that must have a value."""

    def compile(self, build: Build) -> None:
        for field in map(build.field, self.fields):
            build.add(_requirement(field), reads=[field])


def _requirement(field: Field) -> Run:
    def run(batch: Batch) -> None:
        for index in _blanks(batch.column(field)):
            batch.fail(index, "missing", field, "is blank")

    return run


def _blanks(values: list[Value]) -> list[int]:
    try:
        if all(map(str.strip, values)):  # A column of text with nothing missing is settled in one C loop.
            return []
    except TypeError:
        pass
    return [
        index
        for index, value in enumerate(values)
        if (not value or (type(value) is str and value.isspace())) and is_blank(value)
    ]
