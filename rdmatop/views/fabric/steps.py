"""How the Fabric pane's details write times and frames."""

from rdmatop.model.node import Node, to_frame
from rdmatop.views.scene import Scene

SHOWN_RUNS = 3


def frame_runs(frames: list[int]) -> str:
    runs: list[list[int]] = []
    for frame in sorted(set(frames)):
        if runs and frame == runs[-1][-1] + 1:
            runs[-1][1:] = [frame]
        else:
            runs.append([frame])
    texts = ["-".join(map(str, run)) for run in runs[:SHOWN_RUNS]]
    return "#" + ",".join(texts) + (",…" if len(runs) > SHOWN_RUNS else "")


def timed(scene: Scene, text: str, time_ns: int, frames: list[int], role: str = "") -> Node:
    if not frames:
        return Node(text, role=role)
    aside = f"{frame_runs(frames)}  {scene.moment(time_ns, 3)}"
    return Node(text, aside=aside, role=role, link=to_frame(frames[0]), frames=tuple(frames))
