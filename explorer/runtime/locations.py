"""From a site's name to its place in one model."""

from collections.abc import Iterable

from msgspec.structs import replace
from transformers import PreTrainedModel

from explorer.errors import ExplorerError, Unavailable, check_index, checked_position
from explorer.models.inspection import module_at
from explorer.records.inputs import Input
from explorer.records.sites import Edit, Site
from explorer.runtime.edits import Location, TensorEdit, placed
from explorer.runtime.hooks import Depth, Point
from explorer.runtime.site_map import LayerSites, site_map_of


def placed_edits(hf: PreTrainedModel, edits: Iterable[Edit], input: Input | None) -> list[TensorEdit]:
    return [one for edit in edits for one in placed(edit, location_of(hf, edit.site, input))]


def pinned(edit: Edit, input: Input) -> Edit:
    """With a negative position counted from the start, so that it stays on its token when the text grows."""
    site = edit.site
    if site.position is None or site.position >= 0:
        return edit
    ids = (input.decoder_ids or input.target_ids) if site.in_decoder else input.ids
    if ids is None:
        raise ExplorerError(f"The decoder's text isn't written yet, so {site} must count from its start.")
    return replace(edit, site=replace(site, position=checked_position(site.position, len(ids))))


def embedding_point(in_decoder: bool) -> Point:
    return Point("input", None, Depth(in_decoder, 0))


def location_of(hf: PreTrainedModel, site: Site, input: Input | None) -> Location:
    """A few of the `input`'s tokens are run to find the sites inside a block."""
    name = type(hf).__name__
    if site.kind and not hf.config.is_encoder_decoder:
        raise ExplorerError(f"{name} is not an encoder-decoder. Leave its kind out.")
    if hf.config.is_encoder_decoder and not site.kind:
        raise ExplorerError(
            f"{name} is an encoder-decoder. Write it as encoder:{site}, decoder:{site} or cross:{site}."
        )
    if site.part == "embedding":
        return Location((embedding_point(site.in_decoder),))
    if site.part == "residual":
        return Location((Point("output", None, Depth(site.in_decoder, site.layer)),))
    if site.part == "module":
        if module_at(hf, site.path) is hf.get_output_embeddings():
            raise ExplorerError(f'{site.path} runs only at the positions that are read. Name it as Site("logits").')
        return Location((Point("output", site.path),))
    if site.part == "logits":
        raise ExplorerError("The logits can be read, and not edited.")
    if input is None:
        raise Unavailable(f"Without a text, the sites inside {name}'s blocks can only be named by their modules.")
    layers = [layer for layer in site_map_of(hf, input) if (layer.kind == "decoder") == site.in_decoder]
    check_index("layer", site.layer, len(layers), "This model")
    return location_in(layers[site.layer], site)


def location_in(layer: LayerSites, site: Site) -> Location:
    if site.part == "head":
        return _head_in(layer, site)
    if site.part == "mlp" and layer.mlp:
        return Location(tuple(layer.point("output", path) for path in layer.mlp))
    if site.part == "router" and layer.router:
        return Location((layer.point("input", *layer.router),))
    if site.part == "neuron" and layer.neurons:
        points = (layer.point("input", layer.mlp[-1]),)
        if site.index is None:
            return Location(points)
        check_index("neuron", site.index, layer.neurons, f"Layer {site.layer}")
        return Location(points, slice(site.index, site.index + 1))
    raise Unavailable(f"Layer {site.layer} has no {site.part} that can be reached.")


def _head_in(layer: LayerSites, site: Site) -> Location:
    inputs = [one for one in layer.inputs if one.kind == site.kind]
    if not inputs:
        raise ExplorerError(f"Layer {site.layer} has no attention, so no head to switch off.")
    if site.index is None:
        if len(inputs) > 1:
            raise Unavailable(f"Layer {site.layer} attends more than once. Name its heads one by one.")
        return Location((layer.point("input", inputs[0].path),))
    check_index("head", site.index, inputs[-1].heads.stop, f"Layer {site.layer}")
    own = next(one for one in inputs if site.index in one.heads)
    return Location((layer.point("input", own.path),), own.columns(site.index))
