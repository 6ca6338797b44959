from .archive.reading import open_archive as open_archive
from .archive.reading import open_results as open_results
from .archive.recording import recording as recording
from .archive.writer import ArchiveWriter as ArchiveWriter
from .batch.exports.exporting import export as export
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
from .trends.averages import trend as trend
from .trends.comparison import compare as compare
from .trends.shapes import plateau as plateau
from .trends.shapes import slopes as slopes
from .worlds.forager.agents import clamp_neurons as clamp_neurons
from .worlds.forager.agents import forager_agent as forager_agent
from .worlds.forager.behaviour import command_neurons as command_neurons
from .worlds.forager.behaviour import forager_life as forager_life
from .worlds.forager.experiments import forager_evaluator as forager_evaluator

__version__: str
