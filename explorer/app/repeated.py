"""Swaps the user's text for a repeated random sequence, and back."""

from explorer.app.scene import Scene
from explorer.records.inputs import Prompt

_HINT = "Random tokens, twice, to show induction heads. R goes back."


def with_repeated(scene: Scene) -> Scene:
    if scene.info is None or not scene.info.repeated_ids:
        return scene
    own = scene.state.prompt, scene.state.uses_sample
    prompt = Prompt(", ".join(map(str, scene.info.repeated_ids)), "ids")
    return scene.prompting().choosing(
        prompt=prompt, uses_sample=False, set_aside=own, key=None, position=None, zoom=0, hint=_HINT
    )


def with_own_text(scene: Scene) -> Scene:
    if scene.state.set_aside is None:
        return scene
    prompt, uses_sample = scene.state.set_aside
    return scene.prompting().choosing(prompt=prompt, uses_sample=uses_sample, set_aside=None, key=None, position=None)
