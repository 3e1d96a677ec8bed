"""The steps of action.yml. They need only the standard library, so they can report a failed installation."""

import sys

from begin import begin
from finish import finish
from job import CannotStart, Job, annotate
from review import review

try:
    sys.exit({"begin": begin, "review": review, "finish": finish}[sys.argv[1]](Job.current()))
except CannotStart as error:
    annotate("error", str(error))
    sys.exit(2)
