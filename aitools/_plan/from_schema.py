"""The declaration of a tool that a JSON Schema describes. A function may give the schema later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._core.conversion_options import Schema, SerializerOptions
from .._core.declaration import AIFunctionDeclaration, copy_json
from .._core.errors import ArgumentError, DefinitionError
from .._core.lazy import cached_property
from .._core.logs import log_error
from .._schema.limits import check_written_out
from .._schema.normalising import normalised
from .._schema.root import as_parameters, without_keys
from .._schema.validation import check_schema
from .schema_reader import KEYWORDS_FOR_KEYS, SchemaReader


class SchemaDeclaration(AIFunctionDeclaration):
    """The declaration that `AIFunction.from_schema` makes.

    Args:
        source: The schema of the arguments, or a function that gives it when it is first needed.
        result_source: The schema of the result, a function that gives it, or None.

    Attributes:
        fixed: The arguments that a `partial` has given a value.
    """

    def __init__(
        self,
        name: str,
        description: str | None,
        source: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
        result_source: Mapping[str, Any] | Callable[[], Mapping[str, Any] | None] | None,
    ) -> None:
        super().__init__(name, description, {})
        self._source = source
        self._result_source = result_source
        self.fixed: dict[str, Any] = {}
        if not callable(source):
            _ = self._full_schema  # to raise for a bad schema now

    def _unusable(self, reason: DefinitionError) -> DefinitionError:
        return DefinitionError(
            f"Cannot make a tool of {self.name}, because of its schema: {reason}."
        )

    @cached_property
    def _full_schema(self) -> Schema:
        """The schema of all the arguments, fixed or not."""
        given = self._source() if callable(self._source) else self._source
        try:
            schema = normalised(given)
            check_written_out(schema)
            check_schema(schema)
            return as_parameters(schema)
        except DefinitionError as reason:
            raise self._unusable(reason) from None

    @cached_property
    def _result(self) -> Schema | None:
        given = self._result_source() if callable(self._result_source) else self._result_source
        if given is None:
            return None
        try:
            schema = normalised(given)
            check_schema(schema)
        except DefinitionError as reason:  # the tool works without it
            log_error(f"The schema of the result of {self.name} is left out: {reason}.")
            return None
        return schema

    @property
    def json_schema(self) -> Schema:
        return copy_json(without_keys(self._full_schema, self.fixed))

    @property
    def return_json_schema(self) -> Schema | None:
        return copy_json(self._result)

    def reader(self, options: SerializerOptions) -> SchemaReader:
        return SchemaReader(self._full_schema, self.fixed, options)

    def fixing(self, values: Mapping[str, Any], options: SerializerOptions) -> SchemaDeclaration:
        """A copy of this declaration with these arguments fixed, and hidden from the model."""
        # Only the rules for single keys apply, since the other arguments are not known yet.
        keywords = (*KEYWORDS_FOR_KEYS, "$defs")
        schema = {"type": "object"} | {k: v for k, v in self._full_schema.items() if k in keywords}
        strict_options = SerializerOptions(enc_hook=options.enc_hook, strict=True)
        try:
            (checked,) = SchemaReader(schema, {}, strict_options).read(dict(values))
        except ArgumentError as error:
            faults = "; ".join(map(str, error.faults))
            raise DefinitionError(
                f"Cannot make a tool of {self.name}: partial's keywords do not fit. {faults}"
            ) from None
        declaration = self._copy()
        declaration.fixed = self.fixed | checked
        return declaration

    def __getstate__(self) -> dict[str, Any]:
        # The functions that gave the schemas may not be picklable.
        state = super().__getstate__() | {
            "_full_schema": self._full_schema,
            "_result": self._result,
        }
        return {k: v for k, v in state.items() if k not in ("_source", "_result_source")}
