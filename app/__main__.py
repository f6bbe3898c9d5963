import sys

from rankhouse.cli import main

sys.exit(main())
