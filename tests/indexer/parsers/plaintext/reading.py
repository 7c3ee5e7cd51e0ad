from indexer.parsers.file import File
from indexer.parsers.formats import parse


def read(content, suffix=""):
    return parse(File(content.encode() if isinstance(content, str) else content, suffix))
