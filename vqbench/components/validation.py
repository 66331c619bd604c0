"""Validation of one value against a type annotation, for flags and component parameters."""

import operator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from vqbench.errors import InputError

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler, TypeAdapter

# The accepted values for each pydantic error type. Braces refer to the error's context.
_EXPECTED_VALUES = {
    "int_parsing": "an integer",
    "int_from_float": "an integer",
    "int_type": "an integer",
    "float_parsing": "a number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "text",
    "literal_error": "one of {expected}",
    "out_of_range": "{range}",
}


@dataclass(frozen=True)
class Range:
    """The accepted values of a numeric parameter, as in `Annotated[int, Range(1, 64)]`.

    `minimum` and `maximum` are inclusive bounds; `above` and `below` are exclusive bounds.
    """

    minimum: float | None = None
    maximum: float | None = None
    above: float | None = None
    below: float | None = None

    def __contains__(self, value: float) -> bool:
        comparisons = (
            (operator.ge, self.minimum),
            (operator.le, self.maximum),
            (operator.gt, self.above),
            (operator.lt, self.below),
        )
        return all(compare(value, bound) for compare, bound in comparisons if bound is not None)

    def __str__(self) -> str:
        if self.minimum is not None and self.maximum is not None:
            return f"from {self.minimum:.12g} to {self.maximum:.12g}"
        bounds = {
            "at least": self.minimum,
            "above": self.above,
            "at most": self.maximum,
            "below": self.below,
        }
        return " and ".join(
            f"{relation} {bound:.12g}" for relation, bound in bounds.items() if bound is not None
        )

    def __get_pydantic_core_schema__(self, source: Any, handler: "GetCoreSchemaHandler") -> Any:
        from pydantic_core import PydanticCustomError, core_schema

        def check_bounds(value: float | None) -> float | None:
            if value is not None and value not in self:
                raise PydanticCustomError("out_of_range", "{range}", {"range": str(self)})
            return value

        return core_schema.no_info_after_validator_function(check_bounds, handler(source))


def validate_value(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` converted to the type `annotation`. Text is parsed, and floats are finite.

    Raises InputError, which names the parameter `name`, if the type or a constraint is violated.
    """
    from pydantic import ValidationError

    try:
        return _create_adapter(annotation).validate_python(value)
    except ValidationError as error:
        details = error.errors()[0]
        if template := _EXPECTED_VALUES.get(details["type"]):
            expected = template.format(**details.get("ctx", {}))
            expected = expected.replace("' or '", ", ").replace("'", "")
            raise InputError(f"{name} must be {expected}, not {details['input']}.") from None
        raise InputError(f"{name}={value} is invalid: {details['msg']}.") from None


@lru_cache(maxsize=512)
def _create_adapter(annotation: Any) -> "TypeAdapter[Any]":
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(
        annotation, config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    )
