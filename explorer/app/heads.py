"""How the cursor moves among layers and heads."""

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.records.sites import Edit, Site


def step_layer(scene: Scene, steps: int) -> Scene:
    """The head stays, unless the new layer has fewer."""
    if not scene.heads:
        return scene
    layer = stepped(scene.state.layer, steps, len(scene.heads))
    return scene.choosing(layer=layer, head=stepped(scene.state.head, 0, scene.heads[layer] or max(scene.heads)))


def step_head(scene: Scene, steps: int) -> Scene:
    if not scene.heads:
        return scene
    count = scene.heads[stepped(scene.state.layer, 0, len(scene.heads))] or max(scene.heads)
    return scene.choosing(head=stepped(scene.state.head, steps, count))


def switch_head(scene: Scene) -> Scene:
    """The cursor's, off or on again."""
    off, edits = Edit(Site("head", scene.state.layer, scene.state.head, scene.kind)), scene.state.edits
    return scene.editing(tuple(edit for edit in edits if edit != off) if off in edits else (*edits, off))
