from .errors import InputError as InputError
from .methods import Method as Method
from .methods import NotApplicable as NotApplicable
from .scan import directional_scan as directional_scan
from .scan import selective_scan as selective_scan
from .wavelets import haar as haar
from .wavelets import inverse_haar as inverse_haar
