"""What a recipe takes over from its starting model, and from its guide."""

from hilum.errors import HilumError
from hilum.model.card import CHECKS, Card, load_card
from hilum.model.folder import GUIDE, model_folder
from hilum.training.recipe import BRANCH, FASTER_RCNN, UNET, UPSCALING, HeadSettings, Recipe
from hilum.vocabulary import LUNGS, OPACITY, PNEUMONIA


def inherit(recipe: Recipe) -> tuple[Recipe, Card | None]:
    """The recipe as it will run, and the card of its starting model, if any."""
    start = None
    if recipe.freeze and not recipe.start_from:
        raise HilumError(
            "freeze keeps a model's layers as they are, so the recipe needs that model as start_from"
        )
    if recipe.resize and not recipe.start_from:
        raise HilumError("resize changes a model's input, so the recipe needs that model as start_from")
    if recipe.start_from:
        folder = model_folder(recipe.start_from)
        start = load_card(folder)
        inherited = {
            "input": start.input.model_copy(update={"size": recipe.resize or start.input.size}),
            "network": recipe.network.model_copy(
                update=start.network.model_dump(exclude={"auxiliary"}) | _branch(recipe, start)
            ),
            "guide": str(folder / GUIDE) if (folder / GUIDE).exists() else recipe.guide,
            "heads": _heads(recipe.heads, start, recipe.freeze),
            "terms": _joined(start.terms, recipe.terms),
        }
        recipe = recipe.model_copy(update=inherited)
        if recipe.input != start.input and recipe.network.is_transformer:
            raise HilumError(
                f"{start.name} cannot be resized, as a transformer's weights suit one size alone"
            )
        if recipe.predict_once and recipe.network.decoder != "pyramid":
            raise HilumError(f"predict_once needs the decoder pyramid, which {start.name} does not have")
    if recipe.guide:
        folder = model_folder(recipe.guide)
        guide = load_card(folder)
        if recipe.input.needs_lungs and "lungs" not in guide.heads.masks and not (folder / GUIDE).exists():
            raise HilumError(f"the step lungs needs a guide that finds lungs, and {recipe.guide} does not")
        recipe = recipe.model_copy(update={"terms": _joined(recipe.terms, guide.terms)})
    return recipe, start


def _branch(recipe: Recipe, start: Card) -> dict[str, int]:
    """A branch may be added to a network that has no head which would have to move onto it."""
    heads, network = start.heads, start.network
    may_add = network.width and network.decoder == "pyramid" and network.encoder != UNET
    may_add = may_add and {*heads.findings} <= {PNEUMONIA} and {*heads.masks} <= {LUNGS, OPACITY}
    return (recipe.network if may_add and not network.branch else network).model_dump(include=BRANCH)


def _heads(wanted: HeadSettings, start: Card, freeze: bool) -> HeadSettings:
    """The wanted heads and the start's class heads, less those that its input or network cannot have.

    A frozen network learns neither the checks nor new types for boxes that it already gives.
    """
    if (wanted.findings or wanted.numbers) and (
        start.network.encoder == UNET or start.network.decoder == FASTER_RCNN
    ):
        raise HilumError(
            f"the network of {start.name} can have no findings or numbers; start from another model"
        )
    if wanted.numbers and start.network.decoder == UPSCALING:
        raise HilumError(f"the network of {start.name} can have no numbers; start from another model")
    if start.network.encoder == UNET:
        return HeadSettings(classes=(), masks=wanted.masks, boxes=False, checks=False)
    box_types = (*start.heads.box_types, *(() if freeze and start.heads.boxes else wanted.box_types))
    can_check = CHECKS.keys() <= start.heads.classes.keys() if freeze else start.input.streams == ((),)
    if start.network.decoder == FASTER_RCNN:
        return HeadSettings(classes=(), masks=(), box_types=box_types, checks=False)
    classes = [
        *map(str.lower, wanted.classes),
        *(name for name in start.heads.classes if name == PNEUMONIA or name in start.classes),
    ]
    return HeadSettings(
        classes=tuple(dict.fromkeys(classes)),
        findings=wanted.findings,
        numbers=wanted.numbers,
        masks=wanted.masks if start.network.width else (),
        boxes=wanted.boxes and start.network.width > 0 and start.network.decoder != UPSCALING,
        box_types=box_types,
        checks=wanted.checks and can_check,
    )


def _joined(*terms: str) -> str:
    own = [each for each in dict.fromkeys(terms) if each != Recipe.model_fields["terms"].default]
    return " ".join(own or terms[:1])
