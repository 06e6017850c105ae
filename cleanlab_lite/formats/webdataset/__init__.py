"""WebDataset shards: tar files in which the members that share a name form a sample."""

from cleanlab_lite.formats.format import Format
from cleanlab_lite.formats.webdataset.reader import ShardLayout as ShardLayout
from cleanlab_lite.formats.webdataset.reader import read
from cleanlab_lite.formats.webdataset.recognition import recognises
from cleanlab_lite.formats.webdataset.writer import resplit, rewrite, write

FORMAT = Format("webdataset", recognises, read, write, rewrite, resplit)
