import sys

from rdmatop.cli import main

sys.exit(main())
