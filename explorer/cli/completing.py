"""What the shell offers on Tab. Nothing here touches the network."""

from explorer import registry


def commands() -> list[str]:
    return [*registry.commands(), "serve", "tour"]


def models(incomplete: str) -> list[str]:
    from explorer.models.checkpoint import catalogue

    names = (*catalogue.recent_models(), *catalogue.cached_models(), *catalogue.STARTERS)
    folders = (folder.name for folder in catalogue.folders_starting(incomplete) if incomplete or folder.holds_model)
    return [name for name in dict.fromkeys((*names, *folders)) if name.startswith(incomplete) and name.isprintable()]


def models_and_commands(incomplete: str) -> list[str]:
    return [*(name for name in commands() if name.startswith(incomplete)), *models(incomplete)]


def tours(incomplete: str) -> list[str]:
    from explorer.app.tour import SHIPPED

    return [name for name in SHIPPED if name.startswith(incomplete)]


def pages(incomplete: str) -> list[str]:
    return [page for one in registry.analyses().values() for page in one.pages if page.startswith(incomplete)]
