"""One table of keys feeds the bindings and the help."""

from typing import NamedTuple

from rdmatop.model.node import Node
from rdmatop.model.screen import PaneInfo

FAR = 10**9


class Key(NamedTuple):
    label: str
    meaning: str
    actions: dict[str, str]  # Textual's names for the keys, and the action of each


KEYS = [
    Key("1-9", "choose a pane", {str(n + 1): f"pane({n})" for n in range(9)}),
    Key("Tab", "next pane; with Shift, the previous", {"tab": "turn(1)", "shift+tab": "turn(-1)"}),
    Key("↑ ↓ k j", "move", {"up,k": "move(-1)", "down,j": "move(1)"}),
    Key("PgUp PgDn", "move a page", {"pageup": "page(-1)", "pagedown": "page(1)"}),
    Key("g Home", "first row", {"g,home": "first"}),
    Key("G End", "last row, and follow new ones", {"G,end": "last"}),
    Key(
        "Enter",
        "open the detail, follow a link to a call or a frame, or unfold",
        {"enter": "enter"},
    ),
    Key("→ ← l h", "unfold and fold", {"right,l": "fold(True)", "left,h": "fold(False)"}),
    Key("Esc", "go back", {"escape,backspace": "back"}),
    Key("o", "go to the detail's row in its own pane, to see what surrounds it", {"o": "locate"}),
    Key("x", "show or hide the bytes", {"x": "hex"}),
    Key(
        "< >",
        "page through the bytes",
        {"less_than_sign": "hex_page(-1)", "greater_than_sign": "hex_page(1)"},
    ),
    Key("Space", "pause or resume the display; the capture goes on", {"space": "pause"}),
    Key("?", "this help", {"question_mark": "help"}),
    Key("q", "quit", {"q,ctrl+c": "quit"}),
]


def help_tree(panes: list[PaneInfo]) -> list[Node]:
    keys = [Node(f"{key.label:<10} {key.meaning}") for key in KEYS]
    nodes = [Node("Keys", keys, role="heading", expanded=True)]
    for pane in panes:
        if pane.columns:
            columns = [Node(f"{c.title or '(mark)':<12} {c.meaning}") for c in pane.columns]
            nodes.append(Node(f"Columns of {pane.name}", columns, role="heading", expanded=True))
    return [
        *nodes,
        Node("A dash means unknown. A narrow screen leaves some columns out.", role="muted"),
    ]
