from .errors import InputError as InputError
from .games.attribution import Attribution as Attribution
from .games.exact import exact as exact
from .games.sampling.estimator import estimate as estimate
from .trees.explainer import TreeExplainer as TreeExplainer
from .trees.model import TreeModel as TreeModel
