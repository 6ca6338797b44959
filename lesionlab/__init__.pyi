from .archive.reading import open_archive as open_archive
from .archive.reading import open_results as open_results
from .archive.recording import recording as recording
from .archive.writer import ArchiveWriter as ArchiveWriter
from .batch.verification import verify as verify
from .core.errors import LesionlabError as LesionlabError
from .lesions.fca import fca as fca
from .lesions.prediction import predict as predict
from .lesions.readings import compounds as compounds
from .lesions.readings import interactions as interactions
from .lesions.readings import localisation as localisation
from .lesions.readings import specialisation as specialisation
from .lesions.table import lesion_table as lesion_table
from .readers.polyworld.importing import import_polyworld as import_polyworld

__version__: str
