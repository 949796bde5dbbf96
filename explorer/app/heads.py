"""How the cursor moves among layers and heads."""

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.records.inputs import Head


def step_layer(scene: Scene, steps: int) -> Scene:
    """The head stays, unless the new layer has fewer."""
    if not scene.heads:
        return scene
    layer = stepped(scene.state.layer, steps, len(scene.heads))
    return scene.choosing(layer=layer, head=stepped(scene.state.head, 0, scene.heads[layer] or max(scene.heads)))


def step_head(scene: Scene, steps: int) -> Scene:
    """Choosing a head ends the mean of them."""
    if not scene.heads:
        return scene
    count = scene.heads[stepped(scene.state.layer, 0, len(scene.heads))] or max(scene.heads)
    return scene.choosing(head=stepped(scene.state.head, steps, count)).attending(mean=False)


def switch_head(scene: Scene) -> Scene:
    """The cursor's, off or on again."""
    head, off = Head(scene.state.layer, scene.state.head, scene.kind), scene.state.prompt.off
    return with_heads_off(scene, tuple(other for other in off if other != head) if head in off else (*off, head))


def with_heads_off(scene: Scene, off: tuple[Head, ...]) -> Scene:
    """What was generated stays, so that the changed model can be seen on it."""
    return scene.prompting(off=off)
