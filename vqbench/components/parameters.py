"""A factory's parameters: read from its signature, parsed from text, and validated."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import lru_cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from vqbench.components.spec import Spec
from vqbench.components.validation import Range, validate_value
from vqbench.errors import InputError, describe_error, make_unknown_name_error

TUPLE_SEPARATOR = "+"


def get_parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the parameters of `factory` that can be passed by keyword, by name."""
    overrides = _get_default_overrides(factory)
    return {
        name: parameter.replace(default=overrides[name]) if name in overrides else parameter
        for name, parameter in _get_signature(factory).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def construct_component(factory: Callable[..., Any], spec: Spec) -> Any:
    """Call `factory` with the values of `spec`, each converted to its parameter's type.

    Raises InputError for an unknown parameter, an invalid value, or an error in the factory.
    """
    parameters = get_parameters(factory)
    arguments = {
        name: value for name, value in _get_default_overrides(factory).items() if name in parameters
    }
    for name, text in spec.parameters.items():
        if name not in parameters:
            raise make_unknown_name_error(f"parameter of {spec.name},", name, parameters)
        try:
            arguments[name] = _parse_argument(parameters[name], text)
        except InputError as error:
            raise InputError(f"In '{spec}', {error}") from None
    try:
        return factory(**arguments)
    except Exception as error:
        message = f"Cannot set up '{spec}': {describe_error(error).rstrip('.')}."
        if type(error) is TypeError:
            message += " Register a class whose parameters have defaults."
        raise InputError(message) from error


def validate_parameters(component: object) -> None:
    """Raise InputError if an attribute of `component` violates its parameter's `Range`.

    A dataclass can set `__post_init__ = validate_parameters` to validate direct construction.
    """
    for name, parameter in get_parameters(type(component)).items():
        if find_range(parameter.annotation) and hasattr(component, name):
            validate_value(name, getattr(component, name), parameter.annotation)


def find_range(annotation: Any) -> Range | None:
    """Return the first `Range` at any depth of `annotation`, or None."""
    if isinstance(annotation, Range):
        return annotation
    return next(filter(None, map(find_range, get_args(annotation))), None)


def serialise_parameters(component: object) -> dict[str, str]:
    """Return a dataclass's scalar and tuple parameters, as text for `construct_component`."""
    texts = {}
    for name in get_parameters(type(component)) if is_dataclass(component) else ():
        value = getattr(component, name, ())
        items = value if isinstance(value, tuple) else (value,)
        if all(isinstance(item, str | int | float | Path | None) for item in items):
            texts[name] = TUPLE_SEPARATOR.join(map(_format_scalar, items))
    return {name: text for name, text in texts.items() if text}


def _format_scalar(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@lru_cache(maxsize=512)
def _get_signature(factory: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(factory, eval_str=True)
    except NameError:  # An annotation names a type that is imported only for the type checker.
        return inspect.signature(factory)


def _get_default_overrides(factory: Callable[..., Any]) -> dict[str, Any]:
    """Return a subclass's unannotated values for inherited fields, which dataclasses ignore."""
    overrides = {}
    for field in fields(factory) if isinstance(factory, type) and is_dataclass(factory) else ():
        value = getattr(factory, field.name, field.default)
        if value is not field.default and not hasattr(value, "__get__"):
            overrides[field.name] = value
    return overrides


def _parse_argument(parameter: inspect.Parameter, text: str) -> Any:
    annotation = parameter.annotation
    if annotation is inspect.Parameter.empty or isinstance(annotation, str):
        # Without a usable annotation the default gives the type. `scale=1` also accepts 0.5.
        annotation = type(parameter.default)
        if annotation is int and not text.lstrip("+-").isdigit():
            annotation = float
    value, is_typed = _preprocess_text(text, annotation)
    return validate_value(parameter.name, value, annotation) if is_typed else value


def _preprocess_text(text: str, annotation: Any) -> tuple[Any, bool]:
    """Apply the notation that pydantic lacks: `none`, `a+b`, `~` and case-insensitive literals.

    Also returns whether text can represent the type. If not, the factory receives the text itself.
    """
    origin, type_arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _preprocess_text(text, type_arguments[0])
    if origin in (Union, UnionType):
        if NoneType in type_arguments and text.lower() == "none":
            return None, False
        return _preprocess_text(text, next(t for t in type_arguments if t is not NoneType))
    if origin is Literal:
        matches = (option for option in type_arguments if str(option).lower() == text.lower())
        return next(matches, text), True
    if origin is tuple:
        items = [_preprocess_text(item, type_arguments[0]) for item in text.split(TUPLE_SEPARATOR)]
        return tuple(value for value, _ in items), items[0][1]
    if annotation is Path:
        return Path(text).expanduser(), True
    return text, annotation in (bool, int, float, str)
