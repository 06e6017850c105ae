"""The tasks. Each is a folder, and the line here that imports it."""

from cleanlab_lite.tasks.boxes.task import BoxTask as BoxTask
from cleanlab_lite.tasks.classes.task import ClassTask as ClassTask
from cleanlab_lite.tasks.corpus.task import CorpusTask as CorpusTask
from cleanlab_lite.tasks.tags.task import TagTask as TagTask
from cleanlab_lite.tasks.votes.task import VoteTask as VoteTask
