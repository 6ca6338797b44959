from .archive.reading import open_archive as open_archive
from .archive.reading import open_results as open_results
from .archive.recording import recording as recording
from .archive.writer import ArchiveWriter as ArchiveWriter
from .batch.verification import verify as verify
from .core.errors import LesionlabError as LesionlabError
from .readers.polyworld.importing import import_polyworld as import_polyworld

__version__: str
