from .activity import autoregressive as autoregressive
from .activity import coupled as coupled
from .lesions import PlantedLesions as PlantedLesions
from .lesions import planted_lesions as planted_lesions
from .systems import SYSTEMS as SYSTEMS
from .systems import System as System
from .systems import known_system as known_system
from .trends import drifting_runs as drifting_runs
