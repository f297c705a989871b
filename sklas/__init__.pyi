from . import adaptation as adaptation
from . import datasets as datasets
from . import inspection as inspection
from . import metrics as metrics
from . import model_selection as model_selection
from . import nn as nn
from . import online as online
from . import preprocessing as preprocessing
from . import prompts as prompts
from ._data.trials import Trials as Trials
from ._estimators.cls import CLSClassifier as CLSClassifier
from ._estimators.fbcca import FBCCA as FBCCA
from ._estimators.fbcsp import FBCSPLDA as FBCSPLDA
from ._estimators.las import LaSClassifier as LaSClassifier
from ._estimators.prime import PrimeDecoder as PrimeDecoder
from ._estimators.saving import load as load
from ._estimators.tdca import TDCA as TDCA
from ._estimators.trca import TRCA as TRCA

__version__: str
