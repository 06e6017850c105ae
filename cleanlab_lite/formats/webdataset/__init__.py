"""WebDataset shards: tar files in which the members that share a name form a sample."""

from cleanlab_lite.formats.format import Format
from cleanlab_lite.formats.webdataset.reader import ShardLayout as ShardLayout
from cleanlab_lite.formats.webdataset.reader import read, recognises
from cleanlab_lite.formats.webdataset.writer import rewrite, write

FORMAT = Format("webdataset", recognises, read, write, rewrite)
