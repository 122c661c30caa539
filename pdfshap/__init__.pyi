from .api import chi2 as chi2
from .api import demo as demo
from .api import run as run
from .game.functions import Pdf as Pdf
from .studies.results import Study as Study
