"""`python -m sparring_mock` is `sparring mock` without the trainer's package."""

import sys

from sparring_mock.player.command import main

sys.exit(main(sys.argv[1:]))
