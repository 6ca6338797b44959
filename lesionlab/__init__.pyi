from .core.errors import LesionlabError as LesionlabError

__version__: str
