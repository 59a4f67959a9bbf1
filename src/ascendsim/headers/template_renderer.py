"""Renders the Jinja templates in templates/."""

from pathlib import Path

import jinja2

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def render_template(template_name: str, /, **variables: object) -> str:
    """Render templates/`template_name`.h.j2."""
    return _ENVIRONMENT.get_template(f"{template_name}.h.j2").render(variables)
