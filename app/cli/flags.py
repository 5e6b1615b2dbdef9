"""Flags made from the options that the service declares, so that a command lacks none."""

from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

SCALARS = {"boolean": bool, "integer": int, "number": float}
METAVARS = {"boolean": "true|false", "integer": "N", "number": "NUMBER", "string": "TEXT"}

Schema = dict[str, Any]


def taking(options: str) -> type[TyperCommand]:
    """A command that gains a flag for each field of a class in `app.handlers.options`.

    Its function finds their values in `context.obj`. The class is imported only when the command
    is used, as that takes several times longer than showing `moonfit --help`.
    """

    class Command(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            own = {parameter.name for parameter in self.params}
            flags = [flag for flag in _flags(options) if flag.name not in own]
            self.params += flags
            rest = super().parse_args(ctx, args)
            values = {flag.name: ctx.params.pop(flag.name) for flag in flags}
            ctx.obj = {name: value for name, value in values.items() if value not in (None, ())}
            return rest

    return Command


def _flags(options: str) -> list[Any]:
    from app.handlers import options as declared

    schema = getattr(declared, options).model_json_schema()
    parameters = [
        _parameter(name, field, name in schema.get("required", ()))
        for name, field in schema["properties"].items()
    ]

    def template() -> None:
        """Typer makes flags only from a function's signature."""

    template.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    template.__annotations__ = {each.name: each.annotation for each in parameters}
    app = typer.Typer(add_completion=False)
    app.command()(template)
    return typer.main.get_command(app).params


def _parameter(name: str, field: Schema, required: bool) -> Parameter:
    """Only numbers and switches are checked here. The rest is text, for the service to judge."""
    forms = [form for form in field.get("anyOf", [field]) if form.get("type") != "null"]
    items = forms[0].get("items")
    forms = [items] if items else forms
    kind: Any = SCALARS.get(forms[0].get("type", ""), str) if len(forms) == 1 else str
    notes = [field.get("description", "")]
    if items:
        notes.append("May be repeated.")
    elif field.get("default") is not None and kind is not bool:
        notes.append(f"By default, {field['default']}.")
    option = typer.Option(
        metavar=None if kind is bool else "|".join(dict.fromkeys(map(_spelling, forms))),
        help=" ".join(notes).strip(),
    )
    annotation = Annotated[(list[kind] if items else kind) | None, option]  # type: ignore[valid-type]
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=... if required else None, annotation=annotation
    )


def _spelling(form: Schema) -> str:
    if choices := form.get("enum") or ([form["const"]] if "const" in form else []):
        return "|".join(str(choice).lower() for choice in choices)
    return METAVARS.get(form.get("type", ""), "JSON")
