import sys
from pathlib import Path

# Last on the path, so that an installed, compiled rdmatop is tested rather than the source tree.
sys.path.append(str(Path(__file__).parent.parent))
