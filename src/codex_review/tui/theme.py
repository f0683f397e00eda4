"""The dark and light themes, and the location of the stylesheets.

All colors except the dark diff backgrounds are in the 256-color palette, which is the default in tmux.
"""

from pathlib import Path

from textual.theme import Theme

THEME_NAMES = ("dark", "light")

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel contains styles/ inside the package. In an editable install it is at the repository root.
_STYLES_DIRECTORY = (
    _PACKAGE_DIRECTORY / "styles"
    if (_PACKAGE_DIRECTORY / "styles").is_dir()
    else _PACKAGE_DIRECTORY.parents[1] / "styles"
)

# Theme variable: (dark color, light color)
_COLORS = {
    "background": ("#121212", "#ffffff"),
    "surface": ("#1c1c1c", "#eeeeee"),
    "panel": ("#262626", "#e4e4e4"),
    "foreground": ("#dadada", "#262626"),
    "primary": ("#af87ff", "#5f00d7"),
    "success": ("#87d787", "#008700"),
    "warning": ("#ffd75f", "#875f00"),
    "error": ("#ff5f5f", "#d70000"),
    "local": ("#ff875f", "#d75f00"),
    "codex": ("#5fd7d7", "#005faf"),
    "user": ("#af87ff", "#5f00d7"),
    "muted": ("#949494", "#626262"),
    "faint": ("#626262", "#9e9e9e"),
    "edge": ("#444444", "#bcbcbc"),
    "selected": ("#262626", "#eeeeee"),
    "cursor": ("#3a3a3a", "#d7d7ff"),
    "added": ("#14291a", "#d7ffd7"),
    "removed": ("#2e1719", "#ffd7d7"),
    "added-word": ("#005f00", "#afffaf"),
    "removed-word": ("#5f0000", "#ffafaf"),
    "literal": ("#afd7ff", "#005f87"),
    "string": ("#afd787", "#005f00"),
    "number": ("#ffaf87", "#af5f00"),
}
_ACCENT_VARIABLES = ("primary", "success", "warning", "error", "local", "codex", "user", "literal", "string", "number")


def get_stylesheet_path(name: str) -> Path:
    return _STYLES_DIRECTORY / f"{name}.tcss"


def create_theme(name: str, no_color: bool) -> Theme:
    is_dark = name == "dark"
    colors = {variable: dark if is_dark else light for variable, (dark, light) in _COLORS.items()}
    if no_color:
        # Textual converts colors to grayscale by luminance, which would give errors the lowest contrast.
        colors |= dict.fromkeys(_ACCENT_VARIABLES, colors["foreground"])
    return Theme(
        name,
        primary=colors["primary"],
        accent=colors["primary"],
        foreground=colors["foreground"],
        background=colors["background"],
        surface=colors["surface"],
        panel=colors["panel"],
        dark=is_dark,
        variables=colors | {"block-cursor-background": colors["cursor"], "border": colors["primary"]},
    )
